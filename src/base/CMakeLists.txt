pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)

puna_library(base LINKS PkgConfig::hwloc)
target_link_libraries(puna_base PUBLIC fmt::fmt Threads::Threads)
