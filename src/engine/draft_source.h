#pragma once

#include <functional>
#include <list>

#include "base/units.h"
#include "engine/active_job.h"

namespace puna {

/// Weights that give logits for drafts.
class DraftSource {
 public:
  /// Takes the logits after a job's drafts. True if it added another, and wants the logits after that.
  using Take = std::function<bool(ActiveJob&, std::span<const float>)>;

  virtual ~DraftSource() = default;
  /// Goes on with all the jobs side by side.
  virtual void propose(std::span<ActiveJob* const> jobs, const Take& take) = 0;
  /// After a step, once the jobs have taken their tokens and before their states go into the cache.
  virtual void follow(std::list<ActiveJob>& /*jobs*/) {}
  /// Before a job leaves the running ones.
  virtual void release(ActiveJob& job) = 0;
  /// Of one of its steps.
  double seconds() const { return seconds_; }

 protected:
  void note_step(std::chrono::steady_clock::time_point started) {
    const double seconds = Seconds(std::chrono::steady_clock::now() - started).count();
    seconds_ = seconds_ == 0 ? seconds : seconds_ + (std::min(seconds, 2 * seconds_) - seconds_) / 8;
  }

 private:
  double seconds_ = 0;
};

}  // namespace puna
