puna_test(engine USES backends models tools)
