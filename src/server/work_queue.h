#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/job.h"

namespace puna::server {

/// Threads for requests that take minutes, which would otherwise hold up the transport's workers.
class WorkQueue {
 public:
  explicit WorkQueue(size_t threads);
  ~WorkQueue() {
    stop([] {});
  }
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;

  /// In the order of these calls. The work must not throw, and should end soon once it is cancelled.
  void post(std::shared_ptr<JobControl> control, std::function<void()> work);
  /// Cancels all work, calls `wake` for that to be seen, and waits for the threads.
  void stop(const std::function<void()>& wake);

 private:
  struct Task {
    std::shared_ptr<JobControl> control;
    std::function<void()> work;
  };

  void serve();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Task> waiting_;
  std::list<Task> running_;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace puna::server
