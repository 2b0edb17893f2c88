puna_test(runtime)
