#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/scheduler.h"

namespace puna {

struct EngineStatus {
  SchedulerStatus scheduler;
  Seconds busy_time{};  // the model's steps, and all that this thread does between them
};

/// Steps a scheduler on a thread of its own, and sleeps when there is nothing to do. Any thread may call it.
class EngineThread {
 public:
  explicit EngineThread(Scheduler& scheduler);
  ~EngineThread() { stop(); }
  EngineThread(const EngineThread&) = delete;
  EngineThread& operator=(const EngineThread&) = delete;

  /// Runs an action, which must not throw, between two steps. After `stop` it is dropped.
  void post(std::function<void(Scheduler&)> action);
  void submit(std::vector<Job> jobs);
  /// To follow a change to a JobControl.
  void wake() {
    post([](Scheduler& /*scheduler*/) {});
  }
  /// Does what was posted, and fails the jobs that are left. Afterwards the scheduler is the caller's again.
  void stop();

  /// As of the last step. It never waits for the model.
  EngineStatus status() const;

 private:
  void enqueue(std::function<void(Scheduler&)> action);
  void serve();

  Scheduler& scheduler_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::function<void(Scheduler&)>> actions_;
  bool is_stopping_ = false;
  EngineStatus status_;
  std::thread thread_;
};

}  // namespace puna
