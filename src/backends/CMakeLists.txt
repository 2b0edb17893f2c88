puna_library(backends USES base quant formats program)
