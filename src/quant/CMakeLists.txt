puna_library(quant USES base)
# Every weight passes through these loops at load, and they rely on the vectoriser.
target_compile_options(puna_quant PRIVATE $<$<CONFIG:Release>:-O3>)
