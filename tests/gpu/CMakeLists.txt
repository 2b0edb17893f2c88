if(NOT PUNA_CUDA AND NOT PUNA_VULKAN)
  return()
endif()

# On its own, test_gpu takes the machine's cards.
puna_test(gpu USES runtime tools LINKS op_cases)
set_tests_properties(gpu PROPERTIES DISABLED ON)
add_executable(support_table support_table.cpp)
target_link_libraries(support_table PRIVATE puna_backends op_cases)

if(PUNA_CUDA)
  add_dependencies(test_gpu cuda_emulator nccl_stand_in)
  add_test(NAME cuda COMMAND test_gpu --gtest_brief=1)
  set_tests_properties(cuda PROPERTIES ENVIRONMENT "GGML_VK_VISIBLE_DEVICES=-1;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator")
  add_test(NAME cuda_nccl COMMAND test_gpu --gtest_brief=1 --gtest_filter=Links.*:FaultyNccl.*:*TwoGpus.Match*)
  set_tests_properties(cuda_nccl PROPERTIES ENVIRONMENT
                       "GGML_VK_VISIBLE_DEVICES=-1;LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/emulator:${PROJECT_BINARY_DIR}/emulator/nccl")
endif()

if(PUNA_VULKAN)
  add_library(vulkan_disguise SHARED disguise/loader.cpp)
  set_target_properties(vulkan_disguise PROPERTIES OUTPUT_NAME vulkan SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/disguise)
  target_include_directories(vulkan_disguise PRIVATE ${PROJECT_BINARY_DIR}/src/backends/vulkan_headers)
  target_compile_definitions(vulkan_disguise PRIVATE PUNA_TRUE_LOADER="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/libvulkan.so.1")
  add_dependencies(test_gpu vulkan_disguise)
endif()
