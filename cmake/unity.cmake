# Parsing headers and instantiating the same templates take most of a file's time, so each folder is compiled as one.
# Names that are local to a file must therefore differ within its folder. `make test-clang` compiles each file alone.
option(WEFT_UNITY_BUILD "Compile each folder as one unit, which is quicker from nothing and slower after one edit" ON)
set(WEFT_COMPILE_APART "" CACHE STRING "Sources, from the project's root, to compile alone; `make` names the edited ones")

# CMake leaves out the sources that have options of their own.
function(weft_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${WEFT_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE name)
    if(name IN_LIST WEFT_COMPILE_APART)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()
