#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "cuda/emulator/threads.h"

// Stands in for the kernels' own primitives.h. Each function follows the PTX manual's account of its instruction.
#define PUNA_DEVICE inline
#define PUNA_UNROLL
#define PUNA_NO_UNROLL
#define PUNA_UNROLL_BY(count)
#define PUNA_KERNEL(name, Arguments, threads, blocks)                                                               \
  static void name(const Arguments& arguments);                                                                     \
  static const bool has_##name = emulator::add_kernel(                                                              \
      #name, {[](const void* given) { name(*static_cast<const Arguments*>(given)); }, sizeof(Arguments), threads}); \
  static void name(const Arguments& arguments)

namespace puna::cuda {

inline int thread_index() { return emulator::running.thread; }
inline int block_threads() { return emulator::running.threads; }
inline int block_x() { return emulator::running.block[0]; }
inline int block_y() { return emulator::running.block[1]; }
inline int block_z() { return emulator::running.block[2]; }
inline std::byte* shared_memory() { return emulator::running.shared; }

inline void sync_block() { emulator::stop_at(emulator::Stop::block_barrier); }
inline void sync_warp() { emulator::stop_at(emulator::Stop::warp_barrier); }
inline void start_next_kernel() {}
inline void wait_for_last_kernel() { emulator::running.has_waited = true; }

/// Every lane's value.
inline const auto& exchange_words(uint32_t value, emulator::Stop stop) {
  auto& words = emulator::next_exchange().words;
  words[thread_index() % emulator::lanes] = value;
  emulator::stop_at(stop);
  return words;
}

inline uint32_t shuffle(uint32_t value, int lane) { return exchange_words(value, emulator::Stop::shuffle)[lane & 31]; }
inline uint32_t warp_most(uint32_t value) { return std::ranges::max(exchange_words(value, emulator::Stop::reduction)); }

inline uint32_t vote(bool is_true) {
  uint32_t votes = 0;
  for (const uint32_t bit : exchange_words(uint32_t{is_true} << thread_index() % 32, emulator::Stop::reduction))
    votes |= bit;
  return votes;
}

inline int count_bits(uint32_t bits) { return std::popcount(bits); }
inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
inline float float_of(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t mask_into(uint32_t bits, uint32_t mask, uint32_t rest) { return (bits & mask) | rest; }

/// The top bit of a nibble spreads the sign of its byte.
inline uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t picks) {
  uint32_t picked = 0;
  for (int index = 0; index < 4; ++index) {
    const uint32_t pick = picks >> 4 * index;
    const auto byte = static_cast<uint8_t>((uint64_t{high} << 32 | low) >> 8 * (pick & 7));
    picked |= uint32_t{(pick & 8) == 0 ? byte : byte < 128 ? 0U : 255U} << 8 * index;
  }
  return picked;
}

inline float first_half(uint32_t halves) { return std::bit_cast<_Float16>(static_cast<uint16_t>(halves)); }
inline float second_half(uint32_t halves) { return first_half(halves >> 16); }

inline uint32_t to_halves(float first, float second) {
  const auto half = [](float value) { return uint32_t{std::bit_cast<uint16_t>(static_cast<_Float16>(value))}; };
  return half(first) | half(second) << 16;
}

inline uint32_t spread_half(uint32_t halves, int which) { return (halves >> 16 * which & 0xffffU) * 0x10001U; }

inline uint32_t subtract_halves(uint32_t left, uint32_t right) {
  return to_halves(first_half(left) - first_half(right), second_half(left) - second_half(right));
}

inline uint32_t multiply_add_halves(uint32_t left, uint32_t right, uint32_t sum) {
  return to_halves(first_half(left) * first_half(right) + first_half(sum),
                   second_half(left) * second_half(right) + second_half(sum));
}

/// "Matrix Fragments for mma.m16n8k16 with floating point type": a, b and c number a lane's elements.
[[gnu::noinline]] inline void multiply_tiles(float (&sums)[4], const uint32_t (&left)[4], uint32_t right,
                                             uint32_t further) {
  const int group = thread_index() % 32 >> 2;
  const int in_group = thread_index() % 4;
  emulator::Exchange& tiles = emulator::next_exchange();
#pragma GCC unroll 8
  for (int a = 0; a < 8; ++a) {
    const int row = a < 2 || (a >= 4 && a < 6) ? group : group + 8;
    tiles.left[row][in_group * 2 + (a & 1) + (a >= 4 ? 8 : 0)] = first_half(left[a / 2] >> 16 * (a & 1));
  }
#pragma GCC unroll 4
  for (int b = 0; b < 4; ++b)
    tiles.right[group][in_group * 2 + (b & 1) + (b >= 2 ? 8 : 0)] =
        first_half((b < 2 ? right : further) >> 16 * (b & 1));
  emulator::stop_at(emulator::Stop::product);
#pragma GCC unroll 4
  for (int c = 0; c < 4; ++c) {
    const auto& row = tiles.left[c < 2 ? group : group + 8];
    const auto& column = tiles.right[in_group * 2 + (c & 1)];
    std::array<float, 4> parts{};
#pragma GCC unroll 4
    for (size_t first = 0; first < row.size(); first += parts.size()) {
      for (size_t part = 0; part < parts.size(); ++part) parts[part] += row[first + part] * column[first + part];
    }
    sums[c] += (parts[0] + parts[1]) + (parts[2] + parts[3]);
  }
}

inline void check_access(const void* address, size_t bytes) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) emulator::fault("an access is not aligned");
  if (!emulator::running.has_waited) emulator::fault("an access comes before the wait for the last kernel");
}

template <typename Unit>
Unit load(const void* address) {
  check_access(address, sizeof(Unit));
  Unit unit;
  std::memcpy(&unit, address, sizeof(Unit));
  return unit;
}

template <typename Unit>
void store(void* address, Unit unit) {
  check_access(address, sizeof(Unit));
  std::memcpy(address, &unit, sizeof(Unit));
}

inline int32_t atomic_add(int32_t* target, int32_t amount) { return (*target += amount) - amount; }
inline void set_bits(uint32_t* word, uint32_t mask, uint32_t bits) { *word = (*word & ~mask) | bits; }

inline void start_copy(std::byte* target, const std::byte* source) {
  check_access(target, 16);
  check_access(source, 16);
  emulator::start_copy(target, source);
}

using emulator::finish_copies;

inline void prefetch(const std::byte* first, int bytes) {
  if (bytes <= 0 || (reinterpret_cast<uintptr_t>(first) | bytes) % 16 != 0)
    emulator::fault("a prefetch is not aligned");
  for (const volatile std::byte* end : {first, first + bytes - 1}) [[maybe_unused]]
    const std::byte touched = *end;
}

}  // namespace puna::cuda
