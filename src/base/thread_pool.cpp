#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace puna {
namespace {

/// Looking at another worker's run costs a cache miss. A worker looks at this many, or at as many as it has tasks.
constexpr size_t least_runs_helped = 8;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // `yield` takes no time on a core that has one thread
#endif
}

void wait_for_change(const std::atomic<uint32_t>& counter, uint32_t old) {
  for (int spin = 0; spin < 1000; ++spin) {
    if (counter.load(std::memory_order_acquire) != old) return;
    relax();
  }
  // Yielding helps when there are more threads than cores, and outlasts the sampling between two steps.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
  while (std::chrono::steady_clock::now() < deadline) {
    if (counter.load(std::memory_order_acquire) != old) return;
    std::this_thread::yield();
  }
  counter.wait(old);
}

void signal(std::atomic<uint32_t>& counter) {
  ++counter;
  counter.notify_all();
}

}  // namespace

size_t ThreadPool::Worker::claim(size_t count) {
  const size_t workers = pool_.active_;
  for (; helped_ < std::min(workers, std::max(least_runs_helped, count / workers)); ++helped_) {
    const size_t owner = (index_ + helped_) % workers;
    // Rounding up gives a lone task to the first worker, whose cache holds the last one's result.
    const size_t first = divide_up(count * owner, workers);
    const size_t size = divide_up(count * (owner + 1), workers) - first;
    // A run of one is left to its owner, who is no further from it than a helper.
    if (helped_ > 0 && size < 2) continue;
    std::atomic<size_t>& taken = pool_.slots_[owner].taken[parity_];
    // Many workers can read that a run is done at once, but would take turns to write.
    if (taken.load(std::memory_order_relaxed) >= size) continue;
    const size_t place = taken.fetch_add(1, std::memory_order_relaxed);
    ends_run_ = place + 1 == size;
    if (place < size) return first + place;
  }
  return count;
}

void ThreadPool::Worker::end_round() {
  parity_ ^= 1;
  pool_.slots_[index_].taken[parity_].store(0, std::memory_order_relaxed);
  pool_.barrier();
}

ThreadPool::ThreadPool(size_t threads) : slots_(threads) {
  try {
    for (size_t index = 1; index < threads; ++index) threads_.emplace_back([this, index] { serve(index); });
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  call_ = nullptr;
  for (Slot& slot : slots_) signal(slot.jobs);
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::start(size_t threads, const void* job, Call call) {
  const uint32_t turn = turns_given_++;
  for (uint32_t done = turns_done_; done != turn; done = turns_done_) turns_done_.wait(done);
  job_ = job;
  call_ = call;
  active_ = threads;
  for (size_t index = 0; index < threads; ++index) slots_[index].taken[0].store(0, std::memory_order_relaxed);
  for (size_t index = 1; index < threads; ++index) signal(slots_[index].jobs);
  work(0);
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  signal(turns_done_);
  if (failure) std::rethrow_exception(failure);
}

void ThreadPool::serve(size_t index) {
  size_t bound_node = SIZE_MAX;
  for (uint32_t done = 0;; ++done) {
    wait_for_change(slots_[index].jobs, done);
    if (call_ == nullptr) return;
    if (const size_t node = nodes_.node_of(index, active_); node != bound_node)
      nodes_.bind_this_thread(bound_node = node);
    work(index);
  }
}

void ThreadPool::work(size_t index) {
  Worker worker(*this, index);
  call_(job_, worker);
  barrier();
}

void ThreadPool::barrier() {
  // Both are read before arriving: once the last worker has arrived, the next job may change them.
  const size_t workers = active_;
  const uint32_t passed = barriers_.load(std::memory_order_relaxed);
  if (arrived_.fetch_add(1, std::memory_order_acq_rel) + 1 < workers) {
    wait_for_change(barriers_, passed);
    return;
  }
  arrived_.store(0, std::memory_order_relaxed);
  signal(barriers_);
}

void ThreadPool::keep_failure() {
  const std::lock_guard lock(failure_mutex_);
  if (!failure_) failure_ = std::current_exception();
}

}  // namespace puna
