# Header-only dependencies: the system's copy if there is one, else a pinned download.
include(FetchContent)

# Defines the target weft_dep_<name>, which puts `header` on the include path.
function(weft_header_dependency name header repository tag include_folder)
  find_path(WEFT_${name}_INCLUDE_DIR ${header})
  set(folder ${WEFT_${name}_INCLUDE_DIR})
  if(NOT folder)
    # SOURCE_SUBDIR names no folder, so the dependency's own build is never configured.
    FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
    FetchContent_MakeAvailable(${name})
    set(folder ${${name}_SOURCE_DIR}/${include_folder})
  endif()
  add_library(weft_dep_${name} INTERFACE)
  target_include_directories(weft_dep_${name} SYSTEM INTERFACE ${folder})
endfunction()

weft_header_dependency(fmt fmt/core.h https://github.com/fmtlib/fmt.git 9.1.0 include)
weft_header_dependency(highway hwy/highway.h https://github.com/google/highway.git 1.2.0 .)
weft_header_dependency(json nlohmann/json.hpp https://github.com/nlohmann/json.git v3.11.3 single_include)
weft_header_dependency(protozero protozero/pbf_reader.hpp https://github.com/mapbox/protozero.git v1.7.1 include)
weft_header_dependency(utfcpp utf8.h https://github.com/nemtrif/utfcpp.git v3.2.5 source)
