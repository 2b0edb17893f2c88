if(PUNA_VULKAN)
  puna_test(vulkan USES backends)
  target_include_directories(test_vulkan PRIVATE ${PROJECT_BINARY_DIR}/src/backends/vulkan_headers)
endif()
