# Defines the target weft_dep_minizip: the system's copy if there is one, else built from a pinned download of zlib.
find_path(WEFT_minizip_INCLUDE_DIR minizip/unzip.h)
if(SKBUILD)  # The command in a wheel must run on a system that has neither library.
  set(ZLIB_USE_STATIC_LIBS ON)
  find_library(WEFT_minizip_LIBRARY libminizip.a)
else()
  find_library(WEFT_minizip_LIBRARY minizip)
endif()
find_package(ZLIB QUIET)

if(WEFT_minizip_INCLUDE_DIR AND WEFT_minizip_LIBRARY AND ZLIB_FOUND)
  add_library(weft_dep_minizip INTERFACE)
  target_include_directories(weft_dep_minizip SYSTEM INTERFACE ${WEFT_minizip_INCLUDE_DIR})
  target_link_libraries(weft_dep_minizip INTERFACE ${WEFT_minizip_LIBRARY} ZLIB::ZLIB)
  weft_keep_notice(minizip ${WEFT_minizip_INCLUDE_DIR}/minizip/unzip.h)
  weft_keep_notice(zlib ${ZLIB_INCLUDE_DIR}/zlib.h)
else()
  FetchContent_Declare(zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.1 GIT_SHALLOW ON
                       SOURCE_SUBDIR sources-only)
  FetchContent_MakeAvailable(zlib)
  weft_keep_notice(zlib ${zlib_SOURCE_DIR})
  set(zlib_sources adler32 crc32 deflate inffast inflate inftrees trees zutil
      contrib/minizip/ioapi contrib/minizip/unzip contrib/minizip/zip)
  list(TRANSFORM zlib_sources REPLACE ".+" "${zlib_SOURCE_DIR}/\\0.c")
  add_library(weft_dep_minizip STATIC ${zlib_sources})
  target_include_directories(weft_dep_minizip SYSTEM PUBLIC ${zlib_SOURCE_DIR} ${zlib_SOURCE_DIR}/contrib)
  target_compile_options(weft_dep_minizip PRIVATE -w)
  target_compile_definitions(weft_dep_minizip PRIVATE fdopen=fdopen)  # Or zlib takes macOS for the classic one, and hides it.
  set_target_properties(weft_dep_minizip PROPERTIES C_EXTENSIONS ON)
endif()
