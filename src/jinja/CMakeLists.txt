find_package(nlohmann_json REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

puna_library(jinja USES base LINKS nlohmann_json::nlohmann_json PkgConfig::utf8proc)
