find_package(simdjson REQUIRED)

puna_library(formats USES base quant LINKS simdjson::simdjson)
