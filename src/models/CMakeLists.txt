puna_library(models USES base formats layers program text)
