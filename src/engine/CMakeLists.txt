puna_library(engine USES base text program)
