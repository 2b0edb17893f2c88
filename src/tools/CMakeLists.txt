find_package(nlohmann_json REQUIRED)

puna_library(tools USES backends base engine formats hub models runtime sampling LINKS nlohmann_json::nlohmann_json)
set_source_files_properties(bench_report.cpp PROPERTIES COMPILE_DEFINITIONS PUNA_VERSION="${PROJECT_VERSION}")
