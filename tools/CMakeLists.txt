# What the command and the Python package share: inspecting, timing and comparing models.

# The page's files are compiled in, so that no others are needed.
foreach(part page.css graph.js modules.js layout.js drawing.js panel.js page.html)
  string(MAKE_C_IDENTIFIER ${part} name)
  file(READ page/${part} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
set(data ")weft\";\ninline constexpr std::string_view page_after_data = R\"weft(")
string(CONFIGURE "${page_html}" page @ONLY)
configure_file(page/page_text.in generated/page_text.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
add_library(weft_tools STATIC ${sources})
target_include_directories(weft_tools PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(weft_tools SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(weft_tools PRIVATE weft_internal weft_dep_json)
weft_compile_by_folder(weft_tools)
