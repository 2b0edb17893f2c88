#include "engine/engine_thread.h"

#include <utility>

#include "base/error.h"

namespace puna {

EngineThread::EngineThread(Scheduler& scheduler) : scheduler_(scheduler), thread_([this] { serve(); }) {}

void EngineThread::post(std::function<void(Scheduler&)> action) {
  enqueue([action = std::move(action)](Scheduler& scheduler) {
    scheduler.land_all();
    action(scheduler);
  });
}

void EngineThread::enqueue(std::function<void(Scheduler&)> action) {
  const std::lock_guard lock(mutex_);
  if (is_stopping_) return;
  actions_.push_back(std::move(action));
  changed_.notify_one();
}

void EngineThread::submit(std::vector<Job> jobs) {
  enqueue([jobs = std::move(jobs)](Scheduler& scheduler) mutable {
    for (Job& job : jobs) scheduler.submit(std::move(job));
  });
}

void EngineThread::stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
    changed_.notify_one();
  }
  if (thread_.joinable()) thread_.join();
}

EngineStatus EngineThread::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void EngineThread::serve() {
  using Clock = std::chrono::steady_clock;
  std::vector<std::function<void(Scheduler&)>> actions;
  Clock::time_point since = Clock::now();
  const std::function<void()> publish = [&] {
    const std::lock_guard lock(mutex_);
    const Clock::time_point now = Clock::now();
    status_.busy_time += now - std::exchange(since, now);
    status_.scheduler = scheduler_.status();
  };
  for (bool is_busy = false, is_last = false; !is_last; publish()) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_busy || is_stopping_ || !actions_.empty(); });
      if (!is_busy) since = Clock::now();
      actions.swap(actions_);
      is_last = is_stopping_;
    }
    for (const auto& action : actions) action(scheduler_);
    actions.clear();
    is_busy = !is_last && scheduler_.step(publish);
  }
  scheduler_.fail_all(std::make_exception_ptr(Error("the engine has stopped")));
}

}  // namespace puna
