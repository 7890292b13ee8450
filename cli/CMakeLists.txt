weft_header_dependency(cli11 CLI/CLI.hpp https://github.com/CLIUtils/CLI11.git v2.4.2 include)
include(${PROJECT_SOURCE_DIR}/cmake/minizip.cmake)

# The page's files are compiled in, so that the command needs no others.
foreach(part page.css graph.js layout.js drawing.js panel.js page.html)
  string(MAKE_C_IDENTIFIER ${part} name)
  file(READ page/${part} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
set(data ")weft\";\ninline constexpr std::string_view page_after_data = R\"weft(")
string(CONFIGURE "${page_html}" page @ONLY)
configure_file(page/page_text.in generated/page_text.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "(/main|_test)\\.cc$")
add_library(weft_commands STATIC ${sources})
target_include_directories(weft_commands SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(weft_commands PRIVATE weft_internal weft_dep_json weft_dep_minizip)
weft_compile_by_folder(weft_commands)

add_executable(weft_cli main.cc)
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(weft_cli PRIVATE weft_commands weft_internal weft_dep_cli11)
target_compile_definitions(weft_cli PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
# Optimising the parser of arguments would take longer than compiling all the rest of the command.
target_compile_options(weft_cli PRIVATE -O0)

if(WEFT_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET weft_cli POST_BUILD COMMAND weft_cli --manual > ${PROJECT_BINARY_DIR}/weft.1)
endif()
