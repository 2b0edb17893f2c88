find_package(simdjson REQUIRED)
# 10.40 is the first PCRE2 that knows Unicode's binary properties and tells a script from its extensions.
pkg_check_modules(unicode REQUIRED IMPORTED_TARGET libpcre2-8>=10.40 libutf8proc)

puna_library(text USES base formats LINKS simdjson::simdjson PkgConfig::unicode)
