puna_test(base)
