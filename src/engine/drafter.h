#pragma once

#include <list>

#include "engine/draft_source.h"
#include "engine/step_cost.h"

namespace puna {

struct DraftOptions {
  size_t most = 0;                  // for one job in a step
  size_t least = 0;                 // fewer from the model are dropped
  double least_probability = 0.75;  // that the model must give its draft
  bool looks_up = true;
  bool weighs_cost = true;   // otherwise drafts are made whether or not they save time
  Decoder* model = nullptr;  // a smaller one, or the jobs' own if that has a head
};

/// Guesses the next tokens of jobs, so that one step can check several. A guess is made only if it is likely to bring
/// tokens faster than the step does without it.
class Drafter {
 public:
  explicit Drafter(const DraftOptions& options);

  /// Sets the drafts of the jobs that are decoding, within the decoder's limits.
  void propose(std::list<ActiveJob>& jobs, const DecoderLimits& limits);
  /// Of a step that read no prompt.
  void note_step(size_t rows, Seconds time) { cost_.add(rows, time); }
  /// See DraftSource.
  void follow(std::list<ActiveJob>& jobs);
  /// Before a job leaves the running ones.
  void release(ActiveJob& job);

 private:
  size_t room_for(const ActiveJob& job) const;
  bool pays(double probability, double extra_seconds = 0) const;
  void add_draft(ActiveJob& job, Token token, double probability);
  void foresee(ActiveJob& job);
  void look_up(ActiveJob& job);
  void ask_model(std::vector<ActiveJob*> jobs);

  DraftOptions options_;
  std::unique_ptr<DraftSource> model_;
  StepCost cost_;
  // Of the step that is being planned.
  size_t context_ = 0;
  size_t room_ = 0;
  double expected_tokens_ = 0;
  double seconds_ = 0;
};

}  // namespace puna
