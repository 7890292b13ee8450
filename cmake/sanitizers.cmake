# The builds of `make sanitize`, `make sanitize-quick` and `make fuzz`, with checked indexing. WEFT_SANITIZE is:
#
#   ON      ASan, UBSan and the coverage that libFuzzer steers by
#   quick   ASan and UBSan's checks of values, outside the kernels; this compiles much sooner
#   thread  TSan
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "WEFT_SANITIZE needs Clang, whose runtime has libFuzzer")
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
if(WEFT_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  return()
endif()

add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=address,undefined)
if(WEFT_SANITIZE STREQUAL "quick")
  add_compile_options(-fno-sanitize=null,alignment,vptr,object-size,pointer-overflow,function)
  # Their strays stay inside the arena, where only the guard pages of tests/differential catch them.
  set(weft_kernel_sanitizing -fno-sanitize=all -g0)
else()
  # Tracing comparisons would take a third of the time, and the targets' own mutations supply the numbers that matter.
  add_compile_options(-fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)
  # Counting the kernels' branches would slow them, and tell the fuzzer nothing that the steps' branches do not.
  set(weft_kernel_sanitizing -fno-sanitize=fuzzer-no-link)
endif()
