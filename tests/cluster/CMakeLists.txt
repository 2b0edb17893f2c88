puna_test(cluster USES runtime tools LINKS op_cases)
