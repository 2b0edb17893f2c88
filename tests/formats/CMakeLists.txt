puna_test(formats)
