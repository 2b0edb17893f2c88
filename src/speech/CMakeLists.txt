puna_library(speech USES base options formats text media models sampling engine)
