# Every build compiles the targets, so that they stay in step with the library. Only Clang's can link them.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(fuzz_targets OBJECT ${sources})
target_include_directories(fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${PROJECT_SOURCE_DIR}/cli)
target_link_libraries(fuzz_targets PRIVATE weft_internal weft_dep_protozero)
target_compile_options(fuzz_targets PRIVATE -O0)

if(WEFT_SANITIZE)
  # Mutating is not what is tested, and would take most of the time.
  set_source_files_properties(budget.cc main.cc mutations.cc PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=all")
  add_executable(weft_fuzz ${PROJECT_SOURCE_DIR}/cli/npy.cc ${PROJECT_SOURCE_DIR}/cli/npz.cc ${PROJECT_SOURCE_DIR}/cli/picture.cc)
  target_link_libraries(weft_fuzz PRIVATE fuzz_targets onnxruntime_objects rustnn_objects weft_internal weft_dep_minizip weft_dep_stb weft_tools)
  target_link_options(weft_fuzz PRIVATE -fsanitize=fuzzer LINKER:--wrap=_Znwm,--wrap=mmap)
endif()
