# A project outside weft's tree. It finds an installed weft or, given WEFT_URL, fetches one.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES ${LANGUAGES})

if(WEFT_URL)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_URL} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 CONFIG REQUIRED)
endif()

function(add_programs source library)
  foreach(form ${library} static)
    string(MAKE_C_IDENTIFIER ${source}_${form} program)
    add_executable(${program} ${source})
    set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs)
    target_link_libraries(${program} PRIVATE ${library}::${form})
  endforeach()
endfunction()

if(CXX IN_LIST LANGUAGES)
  add_programs(use_weft.cc weft)
endif()
