#include "cuda/emulator/threads.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>
#include <vector>

#include <boost/context/fiber.hpp>

#include "cuda/emulator/pages.h"

namespace puna::emulator {

Running running;

namespace {

using boost::context::fiber;

constexpr size_t most_threads = 1024;
/// Not a whole number of pages, or the tops of all stacks would share a few lines of the cache.
constexpr size_t stack_bytes = (size_t{64} << 10) + 576;
constexpr size_t copy_bytes = 16;
/// NaN, as floats and as halves.
constexpr int garbage = 0xff;

struct Thread {
  fiber other;  // the thread while it waits, and its scheduler while it runs
  Stop stop = Stop::end;
  bool has_waited = false;
  std::vector<std::pair<std::byte*, const std::byte*>> copies;
};

/// Gives a fiber a stack that outlives it.
struct Stack {
  boost::context::stack_context allocate() const { return {stack_bytes, top}; }
  void deallocate(boost::context::stack_context& /*stack*/) const {}

  std::byte* top;
};

std::array<Thread, most_threads> threads;
/// One is filled while later lanes still read the other.
std::array<Exchange, 2> exchanges;
size_t sweep = 0;
bool is_reversed = false;
std::string_view running_name;

std::map<std::string_view, Kernel>& kernels() {
  static std::map<std::string_view, Kernel> by_name;
  return by_name;
}

int in_turn(int index, int count) { return is_reversed ? count - 1 - index : index; }

void start_threads(const Kernel& kernel, const void* arguments) {
  static Pages stacks(most_threads * stack_bytes);
  for (int index = 0; index < running.threads; ++index) {
    const Stack stack{stacks.bytes().data() + (index + 1) * stack_bytes};
    threads[index].has_waited = false;
    threads[index].other = fiber(std::allocator_arg, stack, [&kernel, arguments, index](fiber&& scheduler) {
      Thread& self = threads[index];
      self.other = std::move(scheduler);
      kernel.run(arguments);
      if (!running.has_waited) fault("a thread never waited for the kernel before");
      if (!self.copies.empty()) fault("a thread left a copy unfinished");
      self.stop = Stop::end;
      return std::move(self.other);
    });
  }
}

/// Up to the next barrier of the block, or the end.
Stop run_warp(int warp) {
  const std::span own = std::span(threads).subspan(static_cast<size_t>(warp) * lanes, lanes);
  for (;; ++sweep) {
    for (int turn = 0; turn < lanes; ++turn) {
      Thread& thread = own[in_turn(turn, lanes)];
      running.thread = warp * lanes + in_turn(turn, lanes);
      running.has_waited = thread.has_waited;
      thread.other = fiber(std::move(thread.other)).resume();
      thread.has_waited = running.has_waited;
    }
    const Stop stop = own.front().stop;
    if (!std::ranges::all_of(own, [&](const Thread& thread) { return thread.stop == stop; }))
      fault("only some lanes of a warp came to a step that takes them all");
    if (stop == Stop::block_barrier || stop == Stop::end) return stop;
  }
}

void run_block(const Kernel& kernel, const void* arguments) {
  is_reversed = !is_reversed;
  start_threads(kernel, arguments);
  const int warps = running.threads / lanes;
  for (int ended = 0; ended == 0;) {
    for (int turn = 0; turn < warps; ++turn) ended += run_warp(in_turn(turn, warps)) == Stop::end ? 1 : 0;
    if (ended != 0 && ended != warps) fault("only some warps of a block came to a barrier");
  }
}

}  // namespace

bool add_kernel(std::string_view name, const Kernel& kernel) { return kernels().emplace(name, kernel).second; }

const Kernel* find_kernel(std::string_view name) {
  const auto entry = kernels().find(name);
  return entry == kernels().end() ? nullptr : &entry->second;
}

void run_grid(const Kernel& kernel, const Grid& grid, const void* arguments) {
  static Pages shared_pages(most_shared_bytes);
  running_name = std::ranges::find(kernels(), &kernel, [](const auto& entry) { return &entry.second; })->first;
  const std::span shared = shared_pages.bytes().last((grid.shared_bytes + 15) / 16 * 16);
  running.shared = shared.data();
  running.threads = static_cast<int>(grid.threads);
  const auto [width, height, depth] = grid.blocks;
  for (size_t block = 0; block < size_t{width} * height * depth; ++block) {
    running.block = {static_cast<int>(block % width), static_cast<int>(block / width % height),
                     static_cast<int>(block / width / height)};
    std::ranges::fill(shared, std::byte{garbage});
    run_block(kernel, arguments);
  }
  running_name = {};
}

void fault(const char* what) {
  std::fprintf(stderr, "CUDA emulator: %s\n", what);
  if (!running_name.empty()) {
    std::fprintf(stderr, "in %s, block (%d, %d, %d), thread %d\n", running_name.data(), running.block[0],
                 running.block[1], running.block[2], running.thread);
  }
  std::abort();
}

void stop_at(Stop stop) {
  Thread& self = threads[running.thread];
  self.stop = stop;
  fiber scheduler = fiber(std::move(self.other)).resume();
  self.other = std::move(scheduler);
}

Exchange& next_exchange() { return exchanges[sweep % 2]; }

/// It could land at any time from now on, so what was there is gone at once and the new bytes come last.
void start_copy(std::byte* target, const std::byte* source) {
  std::memset(target, garbage, copy_bytes);
  threads[running.thread].copies.emplace_back(target, source);
}

void finish_copies() {
  auto& copies = threads[running.thread].copies;
  for (const auto& [target, source] : copies) std::memcpy(target, source, copy_bytes);
  copies.clear();
}

}  // namespace puna::emulator
