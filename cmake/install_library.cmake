# Installs libpuna as the components `library` and `development`, or for a wheel, as `python`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS libpuna EXPORT puna
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/puna.h TYPE INCLUDE COMPONENT development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/puna)
install(EXPORT puna NAMESPACE puna:: FILE punaConfig.cmake DESTINATION ${package_folder} COMPONENT development)
write_basic_package_version_file(punaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/punaConfigVersion.cmake DESTINATION ${package_folder} COMPONENT development)

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/puna.pc.in puna.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/puna.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

# A wheel cannot hold links.
install(PROGRAMS $<TARGET_FILE:libpuna> DESTINATION puna RENAME libpuna.so COMPONENT python EXCLUDE_FROM_ALL)
