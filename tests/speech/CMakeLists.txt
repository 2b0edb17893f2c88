puna_test(speech USES backends)
