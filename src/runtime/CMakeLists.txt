puna_library(runtime USES base formats hub text grammar media backends cluster models sampling engine chat speech)
