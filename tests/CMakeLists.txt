find_package(GTest REQUIRED)

# One program holds the unit tests, which sit beside their code, and the suites that span folders.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*_test.cc *.cc)
list(FILTER sources EXCLUDE REGEX "/tests/(capi|fuzz|gpu/stand_in|install|stress)/")
weft_keep_this_system(sources)
add_executable(weft_tests ${sources})
include(manual/examples.cmake)
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/cpp.md cpp_examples.inc)
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/tosa.md tosa_examples.inc)
weft_extract_examples(${PROJECT_SOURCE_DIR}/docs/mlir.md mlir_examples.inc)
target_include_directories(weft_tests PRIVATE . ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(weft_tests PRIVATE weft_internal weft_dep_json weft_dep_protozero GTest::gmock_main)
if(WEFT_BUILD_CLI)
  file(GLOB command_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cli/*_test.cc)
  target_sources(weft_tests PRIVATE ${command_tests})
  target_link_libraries(weft_tests PRIVATE weft_commands)
endif()
target_compile_definitions(weft_tests PRIVATE WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
weft_compile_by_folder(weft_tests)
# The time goes into compiling tests, not into running their own code.
target_compile_options(weft_tests PRIVATE -O0)
if(WEFT_SANITIZE)
  # What is under test is the library, and instrumenting the tests' own code would double the time to compile them.
  target_compile_options(weft_tests PRIVATE -fno-sanitize=undefined,fuzzer-no-link)
endif()
find_path(WEFT_CUDA_HEADERS cuda.h PATHS /usr/local/cuda/include DOC "For the test of the driver's prototypes")
if(WEFT_CUDA_HEADERS)
  set_source_files_properties(gpu/abi_test.cc PROPERTIES COMPILE_OPTIONS "-isystem${WEFT_CUDA_HEADERS}")
endif()
# Tests load it in the place of ONNX Runtime.
add_library(onnxruntime_stand_in MODULE vendors/stand_in.c)
target_link_libraries(onnxruntime_stand_in PRIVATE ${CMAKE_DL_LIBS})
add_test(NAME weft_tests COMMAND weft_tests --gtest_brief=1)

# The programs that test an installation, so that they are compiled and checked with everything else.
file(GLOB consumer_sources CONFIGURE_DEPENDS install/consumer/*.c install/consumer/*.cc)
add_library(weft_consumers OBJECT ${consumer_sources})
target_link_libraries(weft_consumers PRIVATE weft::weft rustnn::rustnn)

add_subdirectory(capi)
add_subdirectory(fuzz)
add_subdirectory(gpu/stand_in)
add_subdirectory(stress)
