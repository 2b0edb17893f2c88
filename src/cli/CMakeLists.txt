pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)

# The C library takes the same options.
set(option_sources
    draft_options.cpp gpu_options.cpp projector_options.cpp runtime_options.cpp shared_options.cpp
    split_options.cpp user_text.cpp)
add_library(puna_cli_options STATIC ${option_sources})
target_link_libraries(puna_cli_options PUBLIC puna_options puna_runtime puna_tools)
target_precompile_headers(puna_cli_options REUSE_FROM common_headers)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${option_sources})
add_executable(puna ${sources})
target_link_libraries(puna PRIVATE puna_cli_options ${PUNA_LIBRARIES} PkgConfig::libedit)
target_precompile_headers(puna REUSE_FROM common_headers)
