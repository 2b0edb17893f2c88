# A libcuda.so.1 that runs the kernels' own source on the CPU. A program finds it through LD_LIBRARY_PATH.
find_package(Boost REQUIRED COMPONENTS context)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cuda/kernels/*.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(cuda_emulator SHARED ${sources} ${kernels})
set_target_properties(cuda_emulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
# This folder comes first, for its primitives.h.
target_include_directories(cuda_emulator PRIVATE . ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_include_directories(cuda_emulator SYSTEM PRIVATE ${PUNA_CUDA_INCLUDE})
target_link_libraries(cuda_emulator PRIVATE Boost::context)
# The sanitizers cannot follow a switch of stacks, and the emulator has checks of its own.
target_compile_options(cuda_emulator PRIVATE -O2 -fno-sanitize=all -fno-strict-aliasing -fno-math-errno)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(cuda_emulator PRIVATE -mf16c)
endif()

# A libnccl.so.2 for those cards. It has a folder of its own, so that a test can run with it or without.
add_library(nccl_stand_in SHARED nccl/library.cpp)
set_target_properties(nccl_stand_in PROPERTIES OUTPUT_NAME nccl SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator/nccl)
target_include_directories(nccl_stand_in SYSTEM PRIVATE ${PUNA_CUDA_INCLUDE})
target_link_libraries(nccl_stand_in PRIVATE cuda_emulator)
