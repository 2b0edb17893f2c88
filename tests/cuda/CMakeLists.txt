if(PUNA_CUDA)
  add_subdirectory(emulator)
endif()
