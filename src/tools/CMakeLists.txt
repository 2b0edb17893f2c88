find_package(nlohmann_json REQUIRED)

puna_library(tools USES backends base engine formats hub models runtime sampling LINKS nlohmann_json::nlohmann_json)
