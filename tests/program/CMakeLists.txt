puna_test(program USES backends engine models)
