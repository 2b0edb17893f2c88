puna_test(grammar)
