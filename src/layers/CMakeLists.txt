puna_library(layers USES base formats program)
