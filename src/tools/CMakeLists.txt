puna_library(tools USES backends base engine formats models)
