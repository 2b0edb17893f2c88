puna_library(cluster USES base formats program backends)
