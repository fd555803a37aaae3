# Installs the library, its headers, and what find_package and pkg-config read.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weft)
get_target_property(WEFT_LIBRARY_TYPE weft TYPE)
configure_file(${CMAKE_CURRENT_LIST_DIR}/weftConfig.cmake.in package/weftConfig.cmake @ONLY)
write_basic_package_version_file(package/weftConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set_target_properties(weft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS weft EXPORT weftTargets)
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES tools/weft_gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/weft)
install(EXPORT weftTargets NAMESPACE weft:: DESTINATION ${package_dir})
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake DESTINATION ${package_dir})
install(FILES CHANGELOG.md TYPE DOC)

include(${CMAKE_CURRENT_LIST_DIR}/PkgConfig.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(${CMAKE_CURRENT_LIST_DIR}/Packages.cmake)
endif()
