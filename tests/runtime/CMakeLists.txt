puna_test(runtime USES tools)
