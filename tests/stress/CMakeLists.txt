# The tests of threads alone, for ThreadSanitizer, which has its own operator new.
add_library(stress_threads OBJECT networks.cc threads_test.cc)
target_link_libraries(stress_threads PUBLIC weft_internal weft_dep_protozero GTest::gmock_main)
add_executable(weft_races EXCLUDE_FROM_ALL)
target_link_libraries(weft_races PRIVATE stress_threads)

add_executable(weft_stress heap.cc large_graphs.cc large_graphs_test.cc memory_test.cc out_of_memory_test.cc)
target_link_libraries(weft_stress PRIVATE stress_threads rustnn_objects)
target_link_options(weft_stress PRIVATE LINKER:--wrap=mmap,--wrap=munmap)

foreach(target stress_threads weft_stress)
  target_include_directories(${target} PRIVATE ..)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEFT_UNITY_BUILD})
endforeach()
add_test(NAME weft_stress COMMAND weft_stress --gtest_brief=1)
