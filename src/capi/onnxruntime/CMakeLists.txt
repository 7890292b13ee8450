# The replacement for libonnxruntime holds all of weft, so that it needs no other file.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(onnxruntime_objects OBJECT ${sources})
target_link_libraries(onnxruntime_objects PRIVATE weft_internal)
target_compile_definitions(onnxruntime_objects PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
weft_compile_by_folder(onnxruntime_objects)

# A program names the symbol version of the one release that it was linked to. The loader wants that version to exist,
# and then takes a symbol that has none. So those that begin with "Ort" must match no pattern.
set(versions "WEFT { global: weft_replaces_onnxruntime; local: [!O]*; };\n")
foreach(minor RANGE 16 48)
  foreach(patch RANGE 9)
    string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
  endforeach()
endforeach()
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "${versions}")

add_library(onnxruntime_shared SHARED $<TARGET_OBJECTS:onnxruntime_objects>)
target_link_libraries(onnxruntime_shared PRIVATE $<BUILD_INTERFACE:weft_static>)
target_link_options(onnxruntime_shared PRIVATE
                    "$<$<PLATFORM_ID:Linux>:LINKER:--version-script=${exports},--no-undefined>")
if(WIN32)
  target_sources(onnxruntime_shared PRIVATE exports.def)
endif()
set_target_properties(onnxruntime_shared PROPERTIES OUTPUT_NAME onnxruntime SOVERSION 1 LINKER_LANGUAGE CXX
                      LINK_DEPENDS ${exports} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/onnxruntime)
