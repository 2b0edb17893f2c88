#include <algorithm>

#include "base/log.h"
#include "base/pages.h"
#include "engine/scheduler.h"

// The part of the scheduler that starts a planned step and takes its results.
namespace puna {

/// Leaves this step its share of the jobs that generate. The youngest wait for the next, which cannot be for ever:
/// the others come back only after as many steps as there are shares.
void Scheduler::rest_surplus() {
  size_t room = divide_up(count_started([](const ActiveJob& job) { return job.has_generated; }), decoder_.depth());
  for (auto next = running_.begin(); next != running_.end();) {
    const auto job = next++;
    if (!job->is_decoding()) continue;
    if (room == 0) rested_.splice(rested_.end(), running_, job);
    room -= std::min<size_t>(room, 1);
  }
}

void Scheduler::wake_rested() {
  while (!rested_.empty()) move_in_order(rested_, rested_.begin(), running_);
}

void Scheduler::fail_jobs(Jobs& jobs) {
  for (ActiveJob& job : jobs) job.end.failure = std::current_exception();
  while (!jobs.empty()) finish(jobs, jobs.begin());
}

void Scheduler::launch() {
  Flight flight{.started = std::chrono::steady_clock::now(), .only_generates = readers_.empty()};
  try {
    chunks_.clear();
    for (ActiveJob& job : running_) {
      if (job.planned == 0) continue;
      const size_t stop = job.length() + job.planned;
      // A snapshot keeps a window or a whole recurrent state alive. A plain state costs nothing more to keep.
      job.is_worth_caching = needs_snapshots_
                                 ? stop < job.tokens.size() && stop == job.next_snapshot(options_.snapshot_interval)
                                 : !job.has_generated;
      if (options_.image_encoder != nullptr) job.encode_image(*options_.image_encoder);
      job.planned_outputs = chunks_.emplace_back(job.chunk(decoder_.is_causal())).wanted;
      flight.has_outputs |= job.planned_outputs != Wanted::none;
    }
    decoder_.run(chunks_);
  } catch (const std::exception&) {
    return fail_jobs(running_);
  }
  flight.step = ++status_.steps;
  status_.chunks += chunks_.size();
  for (auto next = running_.begin(); next != running_.end();) {
    if (const auto job = next++; job->planned > 0) flight.jobs.splice(flight.jobs.end(), running_, job);
  }
  // With nothing to wait for, the next chunks of its prompts can follow at once.
  flight.has_outputs ? flights_.push_back(std::move(flight)) : land(flight);
}

/// Returns the number of rows.
size_t Scheduler::deliver(Jobs& jobs) {
  size_t row = 0;
  size_t source_row = 0;
  for (ActiveJob& job : jobs) {
    const Wanted wanted = job.planned_outputs;
    const size_t source = job.planned_from == 0 ? job.sequence->source_length() : 0;
    const size_t count = wanted == Wanted::none ? 0 : wanted == Wanted::all ? job.planned - source : 1;
    try {
      if (source > 0 && job.wants_source_keys)
        job.listener->accept_source_keys(decoder_.read(Output::source_keys, source_row, source));
      if (job.drafts.empty()) {
        job.deliver(decoder_, row, count, wanted);
      } else {
        job.verify(decoder_, row);
      }
    } catch (const std::exception&) {
      job.end.failure = std::current_exception();
    }
    row += count;
    source_row += source;
  }
  return row;
}

void Scheduler::land(Flight& flight) {
  try {
    if (flight.has_outputs) decoder_.await(status_.steps - flight.step);
  } catch (const std::exception&) {
    return fail_jobs(flight.jobs);
  }
  const auto now = std::chrono::steady_clock::now();
  status_.step_time += now - std::max(flight.started, last_landing_);
  last_landing_ = now;
  const size_t rows = deliver(flight.jobs);
  drafter_.follow(flight.jobs);
  while (!flight.jobs.empty()) {
    const auto job = flight.jobs.begin();
    move_in_order(flight.jobs, job, running_);
    settle(job);
  }
  if (flight.only_generates) drafter_.note_step(rows, now - flight.started);
}

void Scheduler::land_oldest() {
  land(flights_.front());
  flights_.erase(flights_.begin());
}

void Scheduler::land_all() {
  while (!flights_.empty()) land_oldest();
  try {
    decoder_.await(0);
  } catch (const std::exception& error) {
    // Its jobs have ended, and the next one meets the same fault.
    log::warning("a step has failed: {}", error.what());
  }
}

}  // namespace puna
