find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's headers expect it from Python.h, which under the stable ABI leaves it out.
add_compile_options("SHELL:-include cstdio")

file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(weft_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(weft_python PRIVATE weft_tools weft_internal weft_dep_protozero Python::NumPy)
target_compile_definitions(weft_python PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_compile_by_folder(weft_python)

# The build folder holds the whole package too, so that the tests and benchmarks need no installation.
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY weftnn)
file(GLOB_RECURSE package CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} weftnn/*.py weftnn/*.pyi weftnn/py.typed)
foreach(file ${package})
  configure_file(${file} ${file} COPYONLY)
endforeach()
# Native clients that come as Python packages look for ONNX Runtime's library in its package.
set(replacement weftnn/replacement/onnxruntime/capi)
set(replacement_file ${CMAKE_SHARED_LIBRARY_PREFIX}onnxruntime${CMAKE_SHARED_LIBRARY_SUFFIX})
add_dependencies(weft_python onnxruntime_shared)

if(SKBUILD)
  file(GLOB nanobind_licences ${NB_DIR}/../nanobind-*.dist-info/licenses)
  weft_keep_notice(nanobind "${nanobind_licences}")
  # nanobind's hash table has its licence only at the top of its headers.
  file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
  string(FIND "${header}" "#ifndef" length)
  string(SUBSTRING "${header}" 0 ${length} licence)
  file(WRITE ${weft_notices}/robin_map.txt "${licence}")

  install(DIRECTORY ${weft_notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT notices)
  install(TARGETS weft_python LIBRARY DESTINATION weftnn COMPONENT wheel)
  install(PROGRAMS $<TARGET_FILE:onnxruntime_shared> DESTINATION ${replacement} RENAME ${replacement_file} COMPONENT wheel)
  install(TARGETS weft_cli RUNTIME DESTINATION weftnn/bin COMPONENT wheel)
else()
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${CMAKE_CURRENT_BINARY_DIR}/weftnn/bin SYMBOLIC)
  add_custom_command(TARGET weft_python POST_BUILD VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:onnxruntime_shared> ${replacement}/${replacement_file})
endif()
