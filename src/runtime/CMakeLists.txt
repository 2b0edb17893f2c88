puna_library(runtime USES base formats text grammar backends models sampling engine chat speech)
