#include "server/work_queue.h"

namespace puna::server {

WorkQueue::WorkQueue(size_t threads) {
  while (threads_.size() < threads) threads_.emplace_back(&WorkQueue::serve, this);
}

void WorkQueue::post(std::shared_ptr<JobControl> control, std::function<void()> work) {
  const std::scoped_lock lock(mutex_);
  // Those whose clients have gone need not keep their places in the queue.
  std::erase_if(waiting_, [](const Task& task) { return task.control->is_cancelled.load(); });
  if (!is_stopping_) waiting_.push_back({std::move(control), std::move(work)});
  changed_.notify_one();
}

void WorkQueue::stop(const std::function<void()>& wake) {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    waiting_.clear();
    for (const Task& task : running_) task.control->is_cancelled = true;
  }
  changed_.notify_all();
  wake();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void WorkQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return is_stopping_ || !waiting_.empty(); });
    if (is_stopping_) return;
    const auto task = waiting_.begin();
    running_.splice(running_.end(), waiting_, task);
    lock.unlock();
    if (!task->control->is_cancelled) task->work();
    lock.lock();
    running_.erase(task);
  }
}

}  // namespace puna::server
