# Programs that use the C APIs as their callers do. tests/python/test_c_apis.py runs them.
add_compile_options(-O0 -Wpedantic)
include_directories(${CMAKE_CURRENT_BINARY_DIR})
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/c.md c_examples.inc c)
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/rustnn.md rustnn_c_examples.inc c)
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/rustnn.md rustnn_cpp_examples.inc)

add_executable(weft_test weft_test.c check.c)
target_link_libraries(weft_test PRIVATE weft::weft)

set(rustnn_tests rustnn_test.c rustnn_abi_test.c rustnn_fixture.c rustnn_operations_test.c check.c)
add_executable(rustnn_test ${rustnn_tests})
target_link_libraries(rustnn_test PRIVATE rustnn_shared Threads::Threads m)

add_executable(rustnn_wrapper_test rustnn_wrapper_test.cc check.c)
set_target_properties(rustnn_wrapper_test PROPERTIES CXX_STANDARD 17)
target_link_libraries(rustnn_wrapper_test PRIVATE rustnn::static)

foreach(program weft_test rustnn_test rustnn_wrapper_test)
  add_test(NAME ${program} COMMAND ${program})
endforeach()

add_executable(onnxruntime_test onnxruntime_test.cc check.c)
if(NOT LINUX)
  target_link_libraries(onnxruntime_test PRIVATE onnxruntime_objects weft_internal)
  return()
endif()

add_executable(repeat_test repeat_test.c)
target_link_libraries(repeat_test PRIVATE weft::weft rustnn::rustnn ${CMAKE_DL_LIBS})

# The same tests with the C layer instrumented. The rest of the library is not, but its allocations are still watched.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/capi/*.cc)
add_library(capi_sanitized STATIC ${layer_sources})
target_compile_options(capi_sanitized PUBLIC ${sanitizers})
target_link_options(capi_sanitized PUBLIC ${sanitizers})
target_link_libraries(capi_sanitized PUBLIC weft_internal Threads::Threads PRIVATE weft_dep_utfcpp)
target_compile_definitions(capi_sanitized PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_compile_by_folder(capi_sanitized)

add_executable(rustnn_test_sanitized ${rustnn_tests})
target_link_libraries(rustnn_test_sanitized PRIVATE capi_sanitized)
target_link_libraries(onnxruntime_test PRIVATE capi_sanitized)
add_executable(weft_test_sanitized weft_test.c check.c)
target_link_libraries(weft_test_sanitized PRIVATE capi_sanitized)
