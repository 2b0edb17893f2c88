if(NOT PUNA_CUDA)
  return()
endif()
add_subdirectory(emulator)

# On its own, test_cuda takes the machine's cards.
puna_test(cuda USES runtime tools LINKS op_cases)
add_dependencies(test_cuda cuda_emulator)
set_tests_properties(cuda PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator)
