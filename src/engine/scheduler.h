#pragma once

#include <functional>
#include <list>
#include <vector>

#include "base/units.h"
#include "engine/active_job.h"
#include "engine/drafter.h"
#include "engine/prefix_tree.h"

namespace puna {

struct SchedulerOptions {
  size_t concurrency = 1;  // jobs in one step
  /// What the cache may hold beyond the running jobs.
  size_t cache_bytes = SIZE_MAX;
  /// For a model whose state cannot be truncated: the tokens between two snapshots of a prompt, or 0.
  size_t snapshot_interval = 4096;
  DraftOptions drafts;
  ImageEncoder* image_encoder = nullptr;
};

struct SchedulerStatus {
  struct Running {
    uint64_t id = 0;
    size_t slot = 0;
    size_t tokens = 0;
    size_t generated = 0;
  };

  std::vector<Running> running;
  size_t waiting = 0;
  size_t pool_bytes = 0;  // in use
  // Since the start.
  size_t steps = 0;
  size_t chunks = 0;
  size_t pauses = 0;
  size_t longest = 0;  // tokens in a sequence
  Seconds step_time{};
};

/// Continuous batching: each step takes one token of every job that generates, and fills up with chunks of prompts.
/// Jobs start in the order of their arrival. When the pool is full, cached states go first, and then the youngest job
/// pauses. A job's outputs never depend on any of this.
///
/// A model that is split by layer works on several steps at once. The jobs that generate are then spread over as many,
/// and a job waits until its step lands.
class Scheduler {
 public:
  Scheduler(Decoder& decoder, const SchedulerOptions& options);

  void submit(Job job) { waiting_.emplace_back(std::move(job), next_id_++); }
  /// False when no job can go on. `planned` is called before the model runs, which may take seconds.
  bool step(const std::function<void()>& planned = [] {});
  void run_until_idle() {
    while (step()) {
    }
  }
  /// Finishes the steps that are under way, so that the decoder and its pool may be used for something else.
  void land_all();
  /// Ends every job with this failure.
  void fail_all(const std::exception_ptr& failure);

  const SchedulerStatus& status();
  size_t concurrency() const { return options_.concurrency; }
  bool needs_snapshots() const { return needs_snapshots_; }

  Decoder& decoder() { return decoder_; }
  PrefixTree& prefixes() { return prefixes_; }
  /// Those of the last job that had this label.
  std::vector<Token>& slot_tokens(size_t slot) { return slot_tokens_.at(slot); }

 private:
  using Jobs = std::list<ActiveJob>;  // in the order of arrival

  /// A step that is under way.
  struct Flight {
    Jobs jobs;
    size_t step = 0;  // its number
    std::chrono::steady_clock::time_point started;
    bool has_outputs = false;
    bool only_generates = false;
  };

  /// The jobs that run, whether or not they are in flight.
  template <typename Visit>
  void for_each_started(const Visit& visit) const {
    for (const Jobs* jobs : {&running_, &rested_}) {
      for (const ActiveJob& job : *jobs) visit(job);
    }
    for (const Flight& flight : flights_) {
      for (const ActiveJob& job : flight.jobs) visit(job);
    }
  }
  template <typename Condition>
  size_t count_started(const Condition& is_counted) const {
    size_t count = 0;
    for_each_started([&](const ActiveJob& job) { count += is_counted(job) ? 1 : 0; });
    return count;
  }
  size_t count_started() const {
    return count_started([](const ActiveJob& /*job*/) { return true; });
  }
  static void move_in_order(Jobs& from, Jobs::iterator job, Jobs& to);

  void set_aside();
  void trim_cache();
  void admit();
  bool will_be_cached(const ActiveJob& job) const;
  bool has_room_for(const ActiveJob& job) const;
  void start(Jobs::iterator job);
  void draft();
  bool lighten();
  void plan();
  void plan_sources(size_t& budget);
  bool make_room();
  void rest_surplus();
  void wake_rested();
  void launch();
  void land(Flight& flight);
  void land_oldest();
  size_t deliver(Jobs& jobs);
  void fail_jobs(Jobs& jobs);
  void settle(Jobs::iterator job);
  void remember(const ActiveJob& job);
  void pause(Jobs::iterator job);
  void finish(Jobs& jobs, Jobs::iterator job);

  Decoder& decoder_;
  SchedulerOptions options_;
  bool needs_snapshots_;
  bool has_quick_prompts_;
  Drafter drafter_;
  PrefixTree prefixes_;
  Jobs waiting_;
  Jobs running_;
  Jobs rested_;  // while a step is planned without them
  std::vector<Flight> flights_;
  std::chrono::steady_clock::time_point last_landing_;
  uint64_t next_id_ = 0;
  std::vector<std::vector<Token>> slot_tokens_;
  SchedulerStatus status_;
  // Kept so that a step allocates nothing.
  std::vector<ActiveJob*> readers_;
  std::vector<Chunk> chunks_;
};

}  // namespace puna
