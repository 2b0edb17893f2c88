puna_test(options)
