puna_library(sampling USES base options formats)
