# Static libraries that are as self-contained as the shared ones.
#
# The linker keeps one copy of each inline function, so an archive of plain objects would run the program's FlatBuffers
# or fmt, of whatever version, in place of its own. Hidden visibility counts only between shared libraries. So the
# objects are joined into one, in which every symbol is local but those that the shared library exports.

# Defines the static library `target`, of the objects of the further arguments. `exports` is a version script.
function(weft_add_archive target name exports)
  list(TRANSFORM ARGN REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
    set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/seal.cmake)
    add_custom_command(OUTPUT ${sealed} DEPENDS ${objects} ${exports} ${script}
                       COMMAND ${weft_joiner} -r -o ${sealed}.open ${objects}
                       COMMAND ${CMAKE_COMMAND} -Dnm=${CMAKE_NM} -Dobjcopy=${CMAKE_OBJCOPY} -Dexports=${exports}
                               -Dopen=${sealed}.open -Dsealed=${sealed} -P ${script}
                       COMMAND_EXPAND_LISTS VERBATIM)
    set(objects ${sealed})
  endif()
  add_library(${target} STATIC ${objects})
  add_dependencies(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX)
  # A program in C does not link the C++ runtime unless it is told to.
  target_link_libraries(${target} PRIVATE ${weft_system_libraries}
                        INTERFACE "$<$<LINK_LANGUAGE:C>:$<IF:$<PLATFORM_ID:Linux>,stdc++,c++>;m>")
  add_library(${name}::static ALIAS ${target})
endfunction()

# With link-time optimisation, the objects would hold no code to join.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION_${build_type} OFF)
get_directory_property(inherited COMPILE_OPTIONS)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${inherited}" MATCHES "-flto")
  add_compile_options(-fno-lto)
endif()
set(weft_joiner ${CMAKE_LINKER})

# But it makes a small build much smaller, and g++ can turn its objects into code as it joins them.
if(CMAKE_BUILD_TYPE STREQUAL "MinSizeRel" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND PROJECT_IS_TOP_LEVEL)
  add_compile_options(-flto)
  add_link_options(-flto=auto LINKER:-z,pack-relative-relocs)
  set(weft_joiner ${CMAKE_CXX_COMPILER} -flto=auto -flinker-output=nolto-rel -fPIC -nostdlib)
endif()
