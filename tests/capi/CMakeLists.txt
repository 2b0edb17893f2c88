puna_test(capi)
