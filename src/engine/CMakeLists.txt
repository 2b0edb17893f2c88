puna_library(engine USES base text media program)
