puna_library(backends USES base quant formats program EXCLUDE ^cpu/kernels/)
# Every weight passes through these loops at load.
set_source_files_properties(cpu/packing.cpp cpu/attention_step.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# puna_kernels(NAME [flag...])
# Compiles cpu/kernels once more, into the namespace NAME.
function(puna_kernels name)
  file(GLOB sources CONFIGURE_DEPENDS cpu/kernels/*.cpp)
  add_library(kernels_${name} OBJECT ${sources})
  target_include_directories(kernels_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(kernels_${name} PRIVATE PUNA_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN} $<$<CONFIG:Release>:-O3> -fno-math-errno)
  target_sources(puna_backends PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

puna_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl -mavx512dq -mavx512vnni)
  puna_kernels(avx2 ${avx2})
  puna_kernels(avxvnni ${avx2} -mavxvnni)
  puna_kernels(avx512 ${avx512})
  puna_kernels(avx512bf16 ${avx512} -mavx512bf16)
endif()
