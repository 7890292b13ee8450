file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(_(test|bench)|/capi/rustnn/[a-z_]+)\\.cc$")

# The static library also serves the project's own programs, which may use what lies behind the public headers.
add_library(weft_static STATIC ${sources})
set_target_properties(weft_static PROPERTIES OUTPUT_NAME weft)
target_include_directories(weft_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
foreach(dependency flatbuffers fmt highway json protozero)
  target_link_libraries(weft_static PRIVATE $<BUILD_INTERFACE:weft_dep_${dependency}>)
endforeach()
weft_compile_by_folder(weft_static)
weft_compile_schema(weft_static formats/tosa/wire.fbs)
# A program in C does not link the C++ runtime unless it is told to.
target_link_libraries(weft_static PRIVATE Threads::Threads ${CMAKE_DL_LIBS} INTERFACE "$<$<LINK_LANGUAGE:C>:stdc++;m>")
# CMake refuses to ask a standard of C++ from a project that has only C.
set(standard $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_compile_features(weft_static INTERFACE ${standard})
add_library(weft::static ALIAS weft_static)

add_library(weft_shared SHARED $<TARGET_OBJECTS:weft_static>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(weft_shared PROPERTIES OUTPUT_NAME weft VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_include_directories(weft_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(weft_shared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(weft_shared PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:--version-script=${exports}>")
target_compile_features(weft_shared INTERFACE ${standard})
add_library(weft::weft ALIAS weft_shared)

# Highway 1.0 asks for this extension in its NEON functions, and g++ cannot inline them into a constructor that it
# writes itself unless the whole file has it too. No kernel uses its instructions.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set_source_files_properties(backends/cpu/kernels/neon.cc PROPERTIES COMPILE_FLAGS -march=armv8-a+crypto)
endif()

add_library(weft_internal INTERFACE)
target_include_directories(weft_internal INTERFACE .)
target_link_libraries(weft_internal INTERFACE weft_static weft_dep_fmt)

# Kernels say where they fuse a multiplication into an addition, so that a row's tail rounds as its body does.
file(GLOB_RECURSE loop_sources CONFIGURE_DEPENDS backends/cpu/kernels/*.cc)
set_source_files_properties(${loop_sources} PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-fopenmp-simd;-ftree-vectorize")
# One `omp simd` loop serves all operators and types, and some, such as integer division, have no vector form.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set_property(SOURCE ${loop_sources} APPEND PROPERTY COMPILE_OPTIONS -Wno-pass-failed)
endif()

if(WEFT_SANITIZE)
  # Counting the kernels' branches would slow them, and tell the fuzzer nothing that the steps' branches do not.
  set_source_files_properties(${loop_sources} PROPERTIES COMPILE_FLAGS -fno-sanitize=fuzzer-no-link)
endif()

add_subdirectory(capi/rustnn)
