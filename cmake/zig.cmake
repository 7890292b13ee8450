# A toolchain for other platforms, around zig's Clang, which has their headers and links its own libc++ statically.
#
#   WEFT_TARGET   x86_64-windows-gnu, aarch64-macos, x86_64-linux-gnu.2.28 or aarch64-linux-gnu.2.28
#   WEFT_CROSS    the folder that scripts/prepare_cross.sh has filled
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WEFT_TARGET WEFT_CROSS)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${WEFT_TARGET})
if(WEFT_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
elseif(WEFT_TARGET MATCHES macos)
  set(CMAKE_SYSTEM_NAME Darwin)
  # It would rewrite names as it installs, with a tool that only Macs have.
  set(CMAKE_INSTALL_NAME_TOOL false CACHE FILEPATH "")
  set(CMAKE_BUILD_WITH_INSTALL_NAME_DIR ON)
  set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

set(CMAKE_C_COMPILER ${WEFT_CROSS}/bin/cc -target ${WEFT_TARGET})
set(CMAKE_CXX_COMPILER ${WEFT_CROSS}/bin/c++ -target ${WEFT_TARGET})
set(CMAKE_AR ${WEFT_CROSS}/bin/ar CACHE FILEPATH "")
set(CMAKE_RANLIB ${WEFT_CROSS}/bin/ranlib CACHE FILEPATH "")
set(CMAKE_NM nm CACHE FILEPATH "")
# By default zig writes debugging information and sanitises. It takes a minute to build libc++ for each level of
# optimisation, so CMake's own trials link nothing, or use the level of the rest.
set(CMAKE_C_FLAGS_INIT "-O2 -g0 -fno-sanitize=undefined")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -s)
endforeach()

list(APPEND CMAKE_PREFIX_PATH ${WEFT_CROSS})
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local /)
set(WEFT_FLATC ${WEFT_CROSS}/bin/flatc CACHE FILEPATH "")
set(FETCHCONTENT_SOURCE_DIR_ZLIB ${WEFT_CROSS}/zlib CACHE PATH "")
