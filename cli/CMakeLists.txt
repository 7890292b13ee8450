weft_header_dependency(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11.git v2.4.2 include)
include(${PROJECT_SOURCE_DIR}/cmake/minizip.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(weft_cli ${sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(weft_cli PRIVATE weft_internal weft_dep_cli11 weft_dep_json weft_dep_minizip)
# Optimising the parser of arguments, or a report that is made once, would take longer than compiling all the rest of the command.
set_source_files_properties(inspect.cc PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS WEFT_VERSION="${PROJECT_VERSION}")
