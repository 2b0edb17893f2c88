#include <algorithm>
#include <array>
#include <chrono>

#include "backends/cpu/instruction_sets.h"
#include "backends/devices.h"
#include "base/machine.h"
#include "base/thread_pool.h"

namespace puna {

double measure_read_bandwidth(const CpuOptions& options) {
  constexpr size_t piece = size_t{256} << 10;
  // Well past the last-level cache.
  const size_t pieces = std::max<size_t>(std::min(size_t{768} << 20, free_memory() / 2) / piece, 1);
  const Pages memory(pieces * piece);
  const auto read = cpu::choose_instruction_set(options.instruction_set).kernels.read_memory;
  ThreadPool pool(options.threads != 0 ? options.threads : usable_cores());
  pool.nodes().divide({memory.data(), memory.size()}, pool.size());
  const auto time = [&](const auto& task) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(pool.size(), [&](ThreadPool::Worker& worker) {
      worker.share(pieces, [&](size_t index) { task(memory.data() + index * piece); });
    });
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  // Pages that were never written would all be the system's one page of zeros.
  time([](std::byte* bytes) { std::fill_n(bytes, piece, std::byte{1}); });
  std::array<double, 9> seconds{};
  for (double& pass : seconds) pass = time([&](const std::byte* bytes) { read(bytes, piece); });
  std::ranges::sort(seconds);
  return static_cast<double>(memory.size()) / seconds[seconds.size() / 2];
}

}  // namespace puna
