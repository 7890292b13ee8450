# Tests load these in the place of drivers, and say so if one is absent.
function(weft_add_stand_in name library)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET default
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${library} ${CMAKE_DL_LIBS})
endfunction()

if(WEFT_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

find_package(Boost QUIET CONFIG COMPONENTS context)
if(TARGET Boost::context)
  weft_add_stand_in(cuda_stand_in Boost::context compiler.cc driver.cc groups.cc)
  target_compile_definitions(cuda_stand_in PRIVATE WEFT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                   WEFT_STAND_IN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
endif()

find_library(WEFT_OPENCL_LOADER libOpenCL.so.1 DOC "For the stand-in for a small GPU")
if(WEFT_OPENCL_LOADER)
  weft_add_stand_in(small_opencl ${WEFT_OPENCL_LOADER} small_opencl.cc)
  target_link_options(small_opencl PRIVATE LINKER:--no-as-needed)
endif()
