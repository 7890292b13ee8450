# What `cmake --install` and CPack deliver. The tree may be moved: nothing in it names its prefix.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Installs the shared and static forms of a library, with a CMake package and a pkg-config file of the same name.
# Further arguments are more folders to include from.
function(weft_install_library name version description cflags)
  set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/${name})
  set_target_properties(${name}_shared PROPERTIES EXPORT_NAME ${name})
  set_target_properties(${name}_archive PROPERTIES EXPORT_NAME static)
  install(TARGETS ${name}_shared ${name}_archive EXPORT ${name} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${ARGN})
  install(EXPORT ${name} NAMESPACE ${name}:: FILE ${name}-targets.cmake DESTINATION ${package_folder})
  install(DIRECTORY include/${name} TYPE INCLUDE)

  file(RELATIVE_PATH up_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
  string(REGEX REPLACE "/$" "" up_to_prefix ${up_to_prefix})
  configure_file(cmake/templates/library.pc.in ${name}.pc @ONLY)
  configure_file(cmake/templates/library-link.pc.in ${name}-link.pc @ONLY)
  configure_file(cmake/templates/config.cmake.in ${name}-config.cmake @ONLY)
  write_basic_package_version_file(${name}-config-version.cmake VERSION ${version} COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc ${PROJECT_BINARY_DIR}/${name}-link.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(FILES ${PROJECT_BINARY_DIR}/${name}-config.cmake ${PROJECT_BINARY_DIR}/${name}-config-version.cmake
          DESTINATION ${package_folder})
endfunction()

weft_install_library(weft ${PROJECT_VERSION} "${PROJECT_DESCRIPTION}" "-I\${includedir}")
# It has the version of the rustnn whose ABI it keeps, so that a project's version check still passes.
weft_install_library(rustnn 0.5.11 "rustnn's C API, on weft" "-I\${includedir} -I\${includedir}/rustnn"
                     ${CMAKE_INSTALL_INCLUDEDIR}/rustnn)
# In a folder of its own, so that it shadows the real library only where a program is pointed at it.
install(TARGETS onnxruntime_shared DESTINATION ${CMAKE_INSTALL_LIBDIR}/weft/onnxruntime)
add_custom_target(weft_installed)
add_dependencies(weft_installed weft_archive weft_shared rustnn_archive rustnn_shared onnxruntime_shared)
if(WEFT_BUILD_CLI)
  add_dependencies(weft_installed weft_cli)
  install(TARGETS weft_cli)
  install(FILES ${PROJECT_BINARY_DIR}/weft.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
endif()
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY ${weft_notices} TYPE DOC)

set(CPACK_GENERATOR DEB)
string(REPLACE Darwin macOS system ${CMAKE_SYSTEM_NAME})
string(TOLOWER weft-${PROJECT_VERSION}-${system}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
if(NOT CMAKE_CROSSCOMPILING)
  set(CPACK_STRIP_FILES ON)
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The weft project")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libsndfile1)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_PACKAGE_DESCRIPTION "The C and C++ libraries of weft, its replacement for librustnn, and the weft command.")
include(CPack)
