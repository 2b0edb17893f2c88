puna_test(text)
