# librustnn holds all of weft, so that it needs no other file.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(rustnn_objects OBJECT ${sources})
target_link_libraries(rustnn_objects PRIVATE weft_internal weft_dep_utfcpp)
weft_compile_by_folder(rustnn_objects)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
weft_add_archive(rustnn_archive rustnn ${exports} rustnn_objects weft_static)

# rustnn's SONAME has no version, and neither have its symbols.
add_library(rustnn_shared SHARED $<TARGET_OBJECTS:rustnn_objects>)
target_link_libraries(rustnn_shared PRIVATE $<BUILD_INTERFACE:weft_static>)
target_link_options(rustnn_shared PRIVATE
                    "$<$<PLATFORM_ID:Linux>:LINKER:--version-script=${exports},--no-undefined>")
if(WIN32)
  set(script ${PROJECT_SOURCE_DIR}/cmake/list_exports.cmake)
  add_custom_command(OUTPUT exports.def DEPENDS $<TARGET_OBJECTS:rustnn_objects> ${script} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -Dnm=${CMAKE_NM} -Dprefix=rustnn_ -Dlist=exports.def
                             "-Dobjects=$<TARGET_OBJECTS:rustnn_objects>" -P ${script})
  target_sources(rustnn_shared PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exports.def)
endif()
set_target_properties(rustnn_shared PROPERTIES OUTPUT_NAME rustnn LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
add_library(rustnn::rustnn ALIAS rustnn_shared)

foreach(library rustnn_archive rustnn_shared)
  # Programs include <rustnn/rustnn.h> or <rustnn.h>.
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                             $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/rustnn>)
endforeach()
