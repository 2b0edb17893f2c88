pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(puna ${sources})
target_compile_definitions(puna PRIVATE PUNA_VERSION="${PROJECT_VERSION}")
target_link_libraries(puna PRIVATE ${PUNA_LIBRARIES} PkgConfig::libedit)
target_precompile_headers(puna REUSE_FROM common_headers)
