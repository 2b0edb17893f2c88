add_library(op_cases STATIC op_cases.cpp op_harness.cpp)
target_link_libraries(op_cases PUBLIC puna_program test_support)

puna_test(backends LINKS op_cases)
