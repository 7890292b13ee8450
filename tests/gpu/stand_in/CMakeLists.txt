# Tests load it in the place of NVIDIA's driver and compiler. It needs Boost.Context, and the tests say if it is absent.
find_package(Boost QUIET CONFIG COMPONENTS context)
if(NOT TARGET Boost::context OR WEFT_SANITIZE)
  return()
endif()
add_library(cuda_stand_in MODULE compiler.cc driver.cc groups.cc)
set_target_properties(cuda_stand_in PROPERTIES CXX_VISIBILITY_PRESET default
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_features(cuda_stand_in PRIVATE cxx_std_20)
target_include_directories(cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(cuda_stand_in PRIVATE WEFT_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
                                                 WEFT_STAND_IN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cuda_stand_in PRIVATE Boost::context ${CMAKE_DL_LIBS})
