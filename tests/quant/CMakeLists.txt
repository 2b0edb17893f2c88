puna_test(quant)
