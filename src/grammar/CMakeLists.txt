find_package(simdjson REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

puna_library(grammar USES base text LINKS simdjson::simdjson PkgConfig::utf8proc)
