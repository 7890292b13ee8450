# Header-only dependencies: the system's copy if there is one, else a pinned download.
include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)

# Defines the target weft_dep_<name>, which puts `header` on the include path.
function(weft_header_dependency name header repository tag include_folder)
  find_path(WEFT_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${name})
  set(folder ${WEFT_${name}_INCLUDE_DIR})
  if(folder)
    weft_keep_notice(${name} ${folder}/${header})
  else()
    # SOURCE_SUBDIR names no folder, so the dependency's own build is never configured.
    string(FIND ${tag} . dot)
    string(COMPARE NOTEQUAL ${dot} -1 is_release)  # A shallow clone cannot reach a bare commit.
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ${is_release} SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${include_folder})
    weft_keep_notice(${name} ${${name}_SOURCE_DIR})
  endif()
  add_library(weft_dep_${name} INTERFACE)
  target_include_directories(weft_dep_${name} SYSTEM INTERFACE ${folder})
endfunction()

weft_header_dependency(fmt fmt/core.h https://github.com/fmtlib/fmt.git 9.1.0 include)
weft_header_dependency(highway hwy/highway.h https://github.com/google/highway.git 1.2.0 .)
weft_header_dependency(json nlohmann/json.hpp https://github.com/nlohmann/json.git v3.11.3 single_include)
weft_header_dependency(protozero protozero/pbf_reader.hpp https://github.com/mapbox/protozero.git v1.7.1 include)
weft_header_dependency(utfcpp utf8.h https://github.com/nemtrif/utfcpp.git v3.2.5 source)

# FlatBuffers is header-only too, but its headers and its schema compiler must be of one release.
find_program(WEFT_FLATC flatc)
find_path(WEFT_flatbuffers_INCLUDE_DIR flatbuffers/flatbuffers.h)
add_library(weft_dep_flatbuffers INTERFACE)
set(flatc_version "")
if(WEFT_FLATC AND EXISTS "${WEFT_flatbuffers_INCLUDE_DIR}/flatbuffers/base.h")
  execute_process(COMMAND ${WEFT_FLATC} --version OUTPUT_VARIABLE flatc_version)
  file(STRINGS ${WEFT_flatbuffers_INCLUDE_DIR}/flatbuffers/base.h header_version REGEX "define FLATBUFFERS_VERSION_[A-Z]+ +[0-9]")
  string(REGEX MATCHALL "[0-9]+" flatc_version "${flatc_version}")
  string(REGEX MATCHALL "[0-9]+" header_version "${header_version}")
endif()
if(flatc_version AND flatc_version STREQUAL header_version)
  set(weft_flatc ${WEFT_FLATC})
  target_include_directories(weft_dep_flatbuffers SYSTEM INTERFACE ${WEFT_flatbuffers_INCLUDE_DIR})
  weft_keep_notice(flatbuffers ${WEFT_flatbuffers_INCLUDE_DIR}/flatbuffers/base.h)
else()
  FetchContent_Declare(flatbuffers GIT_REPOSITORY https://github.com/google/flatbuffers.git GIT_TAG v25.2.10 GIT_SHALLOW ON
                       SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(flatbuffers)
  target_include_directories(weft_dep_flatbuffers SYSTEM INTERFACE ${flatbuffers_SOURCE_DIR}/include)
  weft_keep_notice(flatbuffers ${flatbuffers_SOURCE_DIR})
  # A build of its own, so that none of our flags reach it and it installs nothing.
  include(ExternalProject)
  set(weft_flatc ${flatbuffers_BINARY_DIR}/flatc)
  ExternalProject_Add(weft_build_flatc SOURCE_DIR ${flatbuffers_SOURCE_DIR} BINARY_DIR ${flatbuffers_BINARY_DIR}
                      CMAKE_ARGS -DFLATBUFFERS_BUILD_TESTS=OFF -DFLATBUFFERS_BUILD_FLATLIB=OFF
                      BUILD_BYPRODUCTS ${weft_flatc} INSTALL_COMMAND "")
endif()

# Lets the sources of `target` include "<folder>/<name>_generated.h", for the schema <folder>/<name>.fbs.
function(weft_compile_schema target schema)  # Further arguments go to flatc.
  cmake_path(GET schema PARENT_PATH folder)
  cmake_path(GET schema STEM name)
  set(root ${PROJECT_BINARY_DIR}/generated)
  set(header ${root}/${folder}/${name}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema} ${weft_flatc}
                     COMMAND ${weft_flatc} --cpp --scoped-enums ${ARGN} -o ${root}/${folder} ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  string(MAKE_C_IDENTIFIER "weft_${schema}" step)
  add_custom_target(${step} DEPENDS ${header})
  add_dependencies(weft_schemas ${step})
  add_dependencies(${target} ${step})
  target_include_directories(${target} SYSTEM PRIVATE ${root})
endfunction()
add_custom_target(weft_schemas)

# Only FlatBuffers' headers are used. This would otherwise need its library, to parse numbers from strings.
target_compile_definitions(weft_dep_flatbuffers INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)
