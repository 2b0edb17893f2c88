puna_library(runtime USES base formats hub text grammar media backends models sampling engine chat speech)
