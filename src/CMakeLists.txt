file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(_(test|bench)|/capi/[a-z]+/[a-z_]+)\\.cc$")
weft_keep_this_system(sources)
weft_keep_chosen_parts(sources)

# This serves the project's own programs, which may use what lies behind the public headers. Users link weft_archive.
add_library(weft_static STATIC ${sources})
set_target_properties(weft_static PROPERTIES OUTPUT_NAME weft_internal)
target_include_directories(weft_static PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
foreach(dependency flatbuffers fmt highway json protozero)
  target_link_libraries(weft_static PRIVATE $<BUILD_INTERFACE:weft_dep_${dependency}>)
endforeach()
target_compile_definitions(weft_static PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_compile_by_folder(weft_static)
weft_compile_schema(weft_static formats/tflite/wire.fbs --gen-object-api --cpp-std c++17)
weft_compile_schema(weft_static formats/tosa/wire.fbs)
target_link_libraries(weft_static PRIVATE $<BUILD_INTERFACE:weft_parts> ${weft_system_libraries})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
weft_add_archive(weft_archive weft ${exports} weft_static)

add_library(weft_shared SHARED $<TARGET_OBJECTS:weft_static>)
set_target_properties(weft_shared PROPERTIES OUTPUT_NAME weft VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_link_libraries(weft_shared PRIVATE ${weft_system_libraries})
target_link_options(weft_shared PRIVATE "$<$<PLATFORM_ID:Linux>:LINKER:--version-script=${exports}>"
                    "$<$<PLATFORM_ID:Windows>:LINKER:--export-all-symbols>")  # All that are not hidden.
add_library(weft::weft ALIAS weft_shared)

foreach(library weft_archive weft_shared)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  # CMake refuses to ask a standard of C++ from a project that has only C.
  target_compile_features(${library} INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
endforeach()

add_library(weft_internal INTERFACE)
target_include_directories(weft_internal INTERFACE .)
target_link_libraries(weft_internal INTERFACE weft_static weft_dep_fmt weft_parts)

# Kernels say where they fuse a multiplication into an addition, so that a row's tail rounds as its body does.
file(GLOB_RECURSE loop_sources CONFIGURE_DEPENDS backends/cpu/kernels/*.cc)
set_source_files_properties(${loop_sources} PROPERTIES COMPILE_OPTIONS "-ffp-contract=off;-fno-math-errno;-fno-trapping-math;-fopenmp-simd;-ftree-vectorize")
# One `omp simd` loop serves all operators and types, and some, such as integer division, have no vector form.
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  set_property(SOURCE ${loop_sources} APPEND PROPERTY COMPILE_OPTIONS -Wno-pass-failed)
endif()
# A small build spares them its most extreme options.
set_property(SOURCE ${loop_sources} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:MinSizeRel>:-Os;-fno-lto>")
set_property(SOURCE ${loop_sources} APPEND PROPERTY COMPILE_OPTIONS ${weft_kernel_sanitizing})
# Highway 1.0 asks for this extension in its NEON functions, and g++ cannot inline them into a constructor that it
# writes itself unless the whole file has it too. No kernel uses its instructions.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(backends/cpu/kernels/neon.cc backends/cpu/kernels/gemm/neon.cc PROPERTIES COMPILE_FLAGS -march=armv8-a+crypto)
endif()

add_subdirectory(capi/onnxruntime)
add_subdirectory(capi/rustnn)
