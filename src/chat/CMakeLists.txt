puna_library(chat USES base jinja grammar)
