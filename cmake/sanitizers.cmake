# The builds of `make sanitize` and `make fuzz`, with checked indexing. One has TSan. The other has ASan, UBSan and the
# coverage that libFuzzer steers by.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "WEFT_SANITIZE needs Clang, whose runtime has libFuzzer")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
if(WEFT_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  return()
endif()

add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
# Tracing comparisons would take a third of the time, and the targets' own mutations supply the numbers that matter.
add_compile_options(-fno-sanitize-coverage=trace-cmp)
add_link_options(-fsanitize=address,undefined)
