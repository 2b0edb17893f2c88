find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(simdjson REQUIRED)

puna_library(hub USES base formats LINKS CURL::libcurl OpenSSL::Crypto simdjson::simdjson)
