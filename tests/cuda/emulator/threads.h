#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Runs a kernel's threads as fibers. A warp runs as far ahead of the others as its barriers allow, and a lane likewise,
// in an order that turns round from block to block, so that a missing barrier gives wrong results.
namespace puna::emulator {

inline constexpr int lanes = 32;
/// What a block gets without asking for more.
inline constexpr size_t most_shared_bytes = size_t{48} << 10;

struct Kernel {
  void (*run)(const void* arguments);
  size_t argument_bytes;
  unsigned most_threads;
};

/// Returns true, so that a variable's definition can call it.
bool add_kernel(std::string_view name, const Kernel& kernel);
/// Null if there is none.
const Kernel* find_kernel(std::string_view name);

struct Grid {
  std::array<unsigned, 3> blocks;
  unsigned threads;
  unsigned shared_bytes;
};

void run_grid(const Kernel& kernel, const Grid& grid, const void* arguments);

/// Ends the process. It is for what a card would refuse, or might get wrong.
[[noreturn]] void fault(const char* what);

/// What the running thread knows of itself.
struct Running {
  std::array<int, 3> block;
  int threads;
  int thread;
  bool has_waited;  // for the kernel before
  std::byte* shared;
};
extern Running running;

/// Where a thread stops. All the lanes of a warp must stop at the same kind of place.
enum class Stop : uint8_t { block_barrier, warp_barrier, shuffle, reduction, product, end };

void stop_at(Stop stop);

/// What the lanes of a warp pass each other.
struct alignas(64) Exchange {
  std::array<uint32_t, lanes> words;
  std::array<std::array<float, 16>, 16> left;
  std::array<std::array<float, 16>, 8> right;  // by column
};

/// The one to fill before the next stop, and to read after it.
Exchange& next_exchange();

void start_copy(std::byte* target, const std::byte* source);
void finish_copies();

}  // namespace puna::emulator
