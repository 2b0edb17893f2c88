pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

puna_library(base LINKS PkgConfig::hwloc PkgConfig::xxhash)
target_link_libraries(puna_base PUBLIC fmt::fmt Threads::Threads)
