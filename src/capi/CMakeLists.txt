puna_library(capi USES cli_options)
target_include_directories(puna_capi PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(libpuna SHARED $<TARGET_OBJECTS:puna_capi>)
target_link_libraries(libpuna PRIVATE puna_cli_options)
# Hidden visibility alone would leave the standard library's templates exported.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(libpuna PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
set_target_properties(libpuna PROPERTIES OUTPUT_NAME puna EXPORT_NAME puna VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LINK_DEPENDS ${exports})

include(${PROJECT_SOURCE_DIR}/cmake/install_library.cmake)
