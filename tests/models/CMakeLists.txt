puna_test(models USES backends engine tools)
