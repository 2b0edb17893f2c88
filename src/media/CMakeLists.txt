pkg_check_modules(sndfile REQUIRED IMPORTED_TARGET sndfile>=1.1)
pkg_check_modules(soxr REQUIRED IMPORTED_TARGET soxr)

puna_library(media USES base LINKS PkgConfig::sndfile PkgConfig::soxr)
