puna_library(engine USES base program)
