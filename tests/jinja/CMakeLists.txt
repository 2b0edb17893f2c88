puna_test(jinja LINKS rapidcheck)
