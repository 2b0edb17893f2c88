puna_test(sampling)
