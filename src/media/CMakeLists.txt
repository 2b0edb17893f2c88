pkg_check_modules(media_libraries REQUIRED IMPORTED_TARGET sndfile>=1.1 soxr libturbojpeg>=2.1 libpng libwebp libexif)

puna_library(media USES base LINKS PkgConfig::media_libraries)
set_source_files_properties(image.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
