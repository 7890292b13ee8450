file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_(test|bench)\\.cc$")

# The static library also serves the project's own programs, which may use what lies behind the public headers.
add_library(weft_static STATIC ${sources})
set_target_properties(weft_static PROPERTIES OUTPUT_NAME weft)
target_include_directories(weft_static PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(weft_static PRIVATE weft_dep_fmt weft_dep_highway weft_dep_json weft_dep_protozero Threads::Threads)
target_compile_features(weft_static PUBLIC cxx_std_20)
add_library(weft::weft ALIAS weft_static)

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
