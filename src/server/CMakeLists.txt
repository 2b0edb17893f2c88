find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)

puna_library(server USES base options hub models runtime
             LINKS Boost::headers OpenSSL::SSL nlohmann_json::nlohmann_json simdjson::simdjson ZLIB::ZLIB)

include(${PROJECT_SOURCE_DIR}/cmake/web_page.cmake)
puna_embed_page(puna_server ${CMAKE_CURRENT_SOURCE_DIR}/web)
