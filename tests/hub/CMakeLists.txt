puna_test(hub)
