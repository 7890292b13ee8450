# What differs between Linux, Windows and macOS.

# Takes out of the list `variable` the files, in folders called os, that are for other systems.
function(weft_keep_this_system variable)
  if(WIN32)
    set(others "posix|linux|macos")
  elseif(APPLE)
    set(others "windows|linux")
  else()
    set(others "windows|macos")
  endif()
  list(FILTER ${variable} EXCLUDE REGEX "/os/(${others})/[^/]+$")
  return(PROPAGATE ${variable})
endfunction()

set(weft_system_libraries Threads::Threads ${CMAKE_DL_LIBS})

if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"))
  # MSVC has no inline assembly, and MinGW's g++ does not align the stack for wide vectors.
  message(FATAL_ERROR "On Windows weft is built by Clang for MinGW: that of MSYS2's CLANG64, llvm-mingw or zig")
elseif(WIN32)
  # weft.dll and weft.lib, as MSVC's users expect. A program finds the DLLs beside it.
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_PREFIX "")
  set(CMAKE_IMPORT_LIBRARY_SUFFIX .lib)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
