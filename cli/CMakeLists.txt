weft_header_dependency(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11.git v2.4.2 include)
weft_header_dependency(stb stb_image.h https://github.com/nothings/stb.git f75e8d1cad7d90d72ef7a4661f1b994ef78b4e31 .)
include(${PROJECT_SOURCE_DIR}/cmake/minizip.cmake)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(weft_cli ${sources})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(weft_cli PRIVATE weft_tools weft_internal weft_dep_cli11 weft_dep_json weft_dep_minizip weft_dep_stb)
target_compile_definitions(weft_cli PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Optimising the parser of arguments would take longer than compiling all the rest of the command.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)
weft_compile_by_folder(weft_cli)

if(WEFT_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET weft_cli POST_BUILD COMMAND weft_cli --manual > ${PROJECT_BINARY_DIR}/weft.1)
endif()
