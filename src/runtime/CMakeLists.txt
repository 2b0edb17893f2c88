puna_library(runtime USES base formats text backends models sampling engine chat)
