// Puts the file that nvcc makes into the program, where the driver takes it from.
asm(R"(
  .pushsection .rodata
  .balign 64
  .globl puna_cuda_kernels
  .hidden puna_cuda_kernels
puna_cuda_kernels:
  .incbin ")" PUNA_KERNEL_IMAGE R"("
  .popsection
)");
