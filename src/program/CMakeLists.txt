puna_library(program USES base quant formats)
