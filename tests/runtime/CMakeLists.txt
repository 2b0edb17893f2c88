puna_test(runtime USES tools LINKS rapidcheck)
