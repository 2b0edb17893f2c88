puna_library(models USES base formats media layers program text)
