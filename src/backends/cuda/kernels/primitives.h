#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <cstdint>

// All that kernels use of the GPU itself. The tests put a file of their own in its place, to run them on the CPU.
#define PUNA_DEVICE __device__ __forceinline__
#define PUNA_UNROLL _Pragma("unroll")
#define PUNA_NO_UNROLL _Pragma("unroll 1")
#define PUNA_PRAGMA(text) _Pragma(#text)
#define PUNA_UNROLL_BY(count) PUNA_PRAGMA(unroll(count))
/// `blocks` of so many `threads` must fit on a multiprocessor at once, which limits each thread's registers.
#define PUNA_KERNEL(name, Arguments, threads, blocks) \
  extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Arguments arguments)

namespace puna::cuda {

PUNA_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
PUNA_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
PUNA_DEVICE int block_x() { return static_cast<int>(blockIdx.x); }
PUNA_DEVICE int block_y() { return static_cast<int>(blockIdx.y); }
PUNA_DEVICE int block_z() { return static_cast<int>(blockIdx.z); }

PUNA_DEVICE std::byte* shared_memory() {
  extern __shared__ uint4 shared[];
  return reinterpret_cast<std::byte*>(shared);
}

PUNA_DEVICE void sync_block() { __syncthreads(); }
PUNA_DEVICE void sync_warp() { __syncwarp(); }

/// Lets the next kernel start early. It waits in turn before it touches what this one uses.
PUNA_DEVICE void start_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Until this, a kernel may read only weights. Every thread calls it, or the next kernel could overtake the last.
PUNA_DEVICE void wait_for_last_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// These take all the lanes of a warp.
PUNA_DEVICE uint32_t shuffle(uint32_t value, int lane) { return __shfl_sync(~0U, value, lane); }
PUNA_DEVICE uint32_t vote(bool is_true) { return __ballot_sync(~0U, is_true); }

PUNA_DEVICE uint32_t warp_most(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  PUNA_UNROLL
  for (int step = 16; step > 0; step /= 2) value = max(value, __shfl_xor_sync(~0U, value, step));
  return value;
#endif
}

/// sums += left * right, for halves of 16 by 16 and 16 by 8. With g = lane / 4 and t = lane % 4, a lane has:
///   left:  columns 2t and 2t + 1 of rows g and g + 8, then the same 8 columns further on
///   right: rows 2t and 2t + 1 of column g, then the same 8 rows further on
///   sums:  columns 2t and 2t + 1 of rows g and g + 8
PUNA_DEVICE void multiply_tiles(float (&sums)[4], const uint32_t (&left)[4], uint32_t right, uint32_t further) {
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
               : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right), "r"(further));
#else
  PUNA_UNROLL
  for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(left[2 * half]), "r"(left[2 * half + 1]), "r"(half == 0 ? right : further));
  }
#endif
}

/// Each of the four low nibbles of `picks`, all below 8, picks one of the bytes of `low` and then `high`.
PUNA_DEVICE uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t picks) {
  uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(picks));
  return picked;
}

/// (bits & mask) | rest, in one instruction. The compiler makes two when both are constants.
PUNA_DEVICE uint32_t mask_into(uint32_t bits, uint32_t mask, uint32_t rest) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(result) : "r"(bits), "r"(mask), "r"(rest));
  return result;
}

PUNA_DEVICE int count_bits(uint32_t bits) { return __popc(bits); }
PUNA_DEVICE uint32_t bits_of(float value) { return __float_as_uint(value); }
PUNA_DEVICE float float_of(uint32_t bits) { return __uint_as_float(bits); }

// Two halves are kept in a word, the first in its low bits.
PUNA_DEVICE __half2 as_halves(uint32_t word) { return reinterpret_cast<const __half2&>(word); }
PUNA_DEVICE uint32_t as_word(__half2 halves) { return reinterpret_cast<const uint32_t&>(halves); }
PUNA_DEVICE uint32_t to_halves(float first, float second) { return as_word(__floats2half2_rn(first, second)); }
PUNA_DEVICE float first_half(uint32_t halves) { return __low2float(as_halves(halves)); }
PUNA_DEVICE float second_half(uint32_t halves) { return __high2float(as_halves(halves)); }

/// One of two halves, twice. It costs nothing as the operand of another instruction.
PUNA_DEVICE uint32_t spread_half(uint32_t halves, int which) {
  return as_word(which == 0 ? __low2half2(as_halves(halves)) : __high2half2(as_halves(halves)));
}

PUNA_DEVICE uint32_t subtract_halves(uint32_t left, uint32_t right) {
  return as_word(__hsub2(as_halves(left), as_halves(right)));
}

PUNA_DEVICE uint32_t multiply_add_halves(uint32_t left, uint32_t right, uint32_t sum) {
  return as_word(__hfma2(as_halves(left), as_halves(right), as_halves(sum)));
}

/// One access of up to 16 bytes, at an address that is a multiple of its size.
template <typename Unit>
PUNA_DEVICE Unit load(const void* address) {
  return *static_cast<const Unit*>(address);
}

template <typename Unit>
PUNA_DEVICE void store(void* address, Unit unit) {
  *static_cast<Unit*>(address) = unit;
}

PUNA_DEVICE int32_t atomic_add(int32_t* target, int32_t amount) { return atomicAdd(target, amount); }

/// Other threads may set other bits of the word meanwhile.
PUNA_DEVICE void set_bits(uint32_t* word, uint32_t mask, uint32_t bits) {
  atomicAnd(word, ~mask);
  atomicOr(word, bits);
}

/// 16 bytes into shared memory. They are there for this thread after its next `finish_copies`.
PUNA_DEVICE void start_copy(std::byte* target, const std::byte* source) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(static_cast<uint32_t>(__cvta_generic_to_shared(target))),
      "l"(__cvta_generic_to_global(source))
      : "memory");
#else
  store(target, load<uint4>(source));
#endif
}

PUNA_DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// Has the second-level cache fetch a range. Its address and size are multiples of 16, and a whole warp asks for it.
PUNA_DEVICE void prefetch(const std::byte* first, int bytes) {
  const size_t address = __cvta_generic_to_global(first);
#if __CUDA_ARCH__ >= 900
  if (threadIdx.x % 32 == 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes) : "memory");
#else
  for (int offset = threadIdx.x % 32 * 128; offset < bytes; offset += 32 * 128)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address + offset));
#endif
}

}  // namespace puna::cuda
