#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "base/memory_nodes.h"
#include "base/pages.h"

namespace puna {

/// Threads that are woken once for a whole job and meet at barriers within it. They spin for a moment and then
/// sleep, so an idle pool uses no processor time. All but the caller's are bound to a memory node.
class ThreadPool {
 public:
  /// One thread's view of a job.
  class Worker {
   public:
    size_t index() const { return index_; }
    /// Whether the task after the present one is another worker's.
    bool ends_run() const { return ends_run_; }

    /// Calls `task(i)` once for each i below `count`, on some worker, and returns when all are done. Every worker
    /// must make the same calls. Each starts on a run of neighbouring tasks, which keeps its reads sequential,
    /// and then helps those that are slower.
    template <typename Task>
    void share(size_t count, const Task& task) {
      begin_round();
      for (size_t next = claim(count); next < count; next = claim(count)) {
        try {
          task(next);
        } catch (...) {
          pool_.keep_failure();
        }
      }
      end_round();
    }

   private:
    friend ThreadPool;
    Worker(ThreadPool& pool, size_t index) : pool_(pool), index_(index) {}
    void begin_round() { helped_ = 0; }
    /// `count` when nothing is left.
    size_t claim(size_t count);
    void end_round();

    ThreadPool& pool_;
    size_t index_;
    size_t helped_ = 0;
    size_t parity_ = 0;
    bool ends_run_ = false;
  };

  /// The calling thread counts as one of `threads`.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  size_t size() const { return slots_.size(); }
  const MemoryNodes& nodes() const { return nodes_; }

  /// Calls `job(worker)` on the first `threads` workers. Only its tasks may throw; the first failure is rethrown.
  /// Several callers take turns, in the order of their calls.
  template <typename Job>
  void run(size_t threads, const Job& job) {
    start(threads, &job, [](const void* erased, Worker& worker) { (*static_cast<const Job*>(erased))(worker); });
  }

  /// A job of one round of tasks.
  template <typename Task>
  void share(size_t count, const Task& task) {
    run(size(), [&](Worker& worker) { worker.share(count, task); });
  }

 private:
  using Call = void (*)(const void* job, Worker& worker);

  struct alignas(cache_line) Slot {
    std::atomic<uint32_t> jobs = 0;
    // Tasks taken from this worker's run. Rounds use the two in turn, so that one can be reset while in disuse.
    std::array<std::atomic<size_t>, 2> taken{};
  };

  void start(size_t threads, const void* job, Call call);
  void serve(size_t index);
  void work(size_t index);
  void barrier();
  void keep_failure();
  void stop();

  MemoryNodes nodes_;
  std::vector<Slot> slots_;
  std::vector<std::thread> threads_;
  const void* job_ = nullptr;
  Call call_ = nullptr;  // null tells the threads to end
  size_t active_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  // A mutex would let one busy model take the pool again before another had woken.
  std::atomic<uint32_t> turns_given_ = 0;
  std::atomic<uint32_t> turns_done_ = 0;
  alignas(cache_line) std::atomic<size_t> arrived_ = 0;
  alignas(cache_line) std::atomic<uint32_t> barriers_ = 0;
};

}  // namespace puna
