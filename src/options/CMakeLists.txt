puna_library(options USES base)
