pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
find_package(FastFloat REQUIRED)

puna_library(base LINKS PkgConfig::hwloc PkgConfig::xxhash FastFloat::fast_float ${CMAKE_DL_LIBS})
target_link_libraries(puna_base PUBLIC fmt::fmt Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS PUNA_VERSION="${PROJECT_VERSION}")
