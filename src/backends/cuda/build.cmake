file(GLOB sources CONFIGURE_DEPENDS cuda/*.cpp)
target_sources(puna_backends PRIVATE ${sources})
target_include_directories(puna_backends SYSTEM PRIVATE ${PUNA_CUDA_INCLUDE})
set_property(SOURCE gpus.cpp APPEND PROPERTY COMPILE_DEFINITIONS PUNA_CUDA)

# All kernels are one module, which the driver then loads a kernel at a time.
file(GLOB kernels CONFIGURE_DEPENDS cuda/kernels/*.cu)
list(TRANSFORM kernels REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" kernels ${kernels})
file(CONFIGURE OUTPUT kernels.cu CONTENT "${kernels}")

set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
if(PUNA_SANITIZE)
  # These builds meet only the emulator, which has the kernels itself.
  file(CONFIGURE OUTPUT ${image} CONTENT "none")
else()
  set(flags -std=c++20 --threads 0 -Xfatbin -compress-all $<$<BOOL:${PUNA_WERROR}>:-Werror=all-warnings>)
  foreach(architecture IN LISTS PUNA_CUDA_ARCHITECTURES)
    list(APPEND flags -gencode arch=compute_${architecture},code=sm_${architecture})
  endforeach()
  # The driver compiles this for cards that are newer than all of those, or between them. Nothing needs more than sm_90.
  list(GET PUNA_CUDA_ARCHITECTURES -1 newest)
  if(newest GREATER 90)
    set(newest 90)
  endif()
  list(APPEND flags -gencode arch=compute_${newest},code=compute_${newest})
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${PUNA_NVCC} ${flags} -I${PROJECT_SOURCE_DIR}/src -MD -MF ${image}.d -fatbin -o ${image} kernels.cu
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu
    DEPFILE ${image}.d
    COMMENT "Compiling the CUDA kernels for ${PUNA_CUDA_ARCHITECTURES}"
    COMMAND_EXPAND_LISTS VERBATIM)
endif()
set_source_files_properties(cuda/kernel_image.cpp PROPERTIES COMPILE_DEFINITIONS PUNA_KERNEL_IMAGE="${image}"
                            OBJECT_DEPENDS ${image} SKIP_PRECOMPILE_HEADERS ON)
