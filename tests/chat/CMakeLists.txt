puna_test(chat)
