#include "engine/scheduler.h"

#include <algorithm>
#include <unordered_set>

#include "engine/memory_plan.h"

namespace puna {
namespace {

/// Each state has block tables of its own, which the pool does not count.
constexpr size_t most_cached_states = 4096;

/// A GPU reads a whole batch in about the time that a CPU takes for a few tokens.
bool reads_prompts_on_gpu(const Plan& plan) {
  if (plan.streaming) return true;
  for (size_t index = 0; index < plan.program.ops.size(); ++index) {
    const Op& op = plan.program.ops[index];
    if (plan.devices[plan.placement.op_devices[index]]->is_host() && !std::holds_alternative<Embed>(op) &&
        !is_exchange(op))
      return false;
  }
  return true;
}

}  // namespace

Scheduler::Scheduler(Decoder& decoder, const SchedulerOptions& options)
    : decoder_(decoder),
      options_(options),
      needs_snapshots_(forgets_earlier_states(decoder.pool().groups())),
      has_quick_prompts_(reads_prompts_on_gpu(decoder.plan())),
      drafter_(options.drafts),
      slot_tokens_(options.concurrency) {
  flights_.reserve(decoder.depth());
}

void Scheduler::move_in_order(Jobs& from, Jobs::iterator job, Jobs& to) {
  to.splice(std::ranges::find_if(to, [&](const ActiveJob& other) { return other.id > job->id; }), from, job);
}

bool Scheduler::step(const std::function<void()>& planned) {
  set_aside();
  admit();
  trim_cache();
  if (running_.empty()) {
    const bool is_waiting = !flights_.empty();
    is_waiting ? land_oldest() : land_all();
    return is_waiting;
  }
  rest_surplus();
  draft();
  do {
    plan();
  } while (!make_room() && lighten());
  planned();
  launch();
  wake_rested();
  while (!flights_.empty() && status_.steps - flights_.front().step + 1 >= decoder_.depth()) land_oldest();
  return true;
}

void Scheduler::set_aside() {
  for (Jobs* jobs : {&running_, &waiting_}) {
    for (auto next = jobs->begin(); next != jobs->end();) {
      const auto job = next++;
      if (job->control->is_cancelled) {
        finish(*jobs, job);
      } else if (job->sequence && job->control->is_held) {
        pause(job);
      }
    }
  }
}

/// Each request gets one place before any gets a second, so that one with many jobs does not shut the others out.
void Scheduler::admit() {
  size_t tokens = 0;
  for (const bool is_second_round : {false, true}) {
    for (auto next = waiting_.begin(); next != waiting_.end() && count_started() < options_.concurrency;) {
      const auto job = next++;
      if (!is_second_round && count_started([&](const Job& other) { return other.control == job->control; }) > 0)
        continue;
      if (job->control->is_held || will_be_cached(*job)) continue;
      if (!decoder_.is_causal() && (tokens += job->tokens.size()) > decoder_.limits().batch_tokens) return;
      if (job->options.reuses_cache || job->cached) job->sequence = job->find_state(prefixes_);
      if (!job->sequence) job->sequence = decoder_.new_sequence(job->options.adapter_scales);
      if (count_started() > 0 && !has_room_for(*job)) return job->sequence.reset();
      start(job);
    }
  }
}

/// Whether a running job is about to compute a start of this one that is worth the wait.
bool Scheduler::will_be_cached(const ActiveJob& job) const {
  if (!job.options.reuses_cache || !decoder_.is_causal() || decoder_.has_encoder()) return false;
  const std::span<const Token> own = job.reusable();
  return 0 < count_started([&](const ActiveJob& other) {
           if (other.has_generated || other.options.adapter_scales != job.options.adapter_scales) return false;
           const auto shared = static_cast<size_t>(std::ranges::mismatch(own, other.tokens).in1 - own.begin());
           const size_t next = needs_snapshots_ ? other.next_snapshot(options_.snapshot_interval) : other.length() + 1;
           return next <= shared && (shared == own.size() || shared - other.length() >= page_tokens);
         });
}

/// Whether the pool, without its cache, holds this job and those that run, with a page for each to grow into.
bool Scheduler::has_room_for(const ActiveJob& job) const {
  const BlockPool& pool = decoder_.pool();
  for (size_t group = 0; group < pool.groups().size(); ++group) {
    const size_t most = sequence_blocks(pool.groups()[group], decoder_.limits());
    std::unordered_set<int32_t> held;
    size_t needed = 0;
    const auto add = [&](const ActiveJob& each) {
      size_t room = most;
      for (const int32_t block : each.sequence->blocks(group)) {
        if (block == BlockPool::none) continue;
        held.insert(block);
        --room;
      }
      needed += std::min(room, each.sequence->blocks_needed(group, each.remaining() + page_tokens));
    };
    if (most * (count_started() + 1) <= pool.capacity(group)) continue;
    for_each_started(add);
    add(job);
    if (held.size() + needed > pool.capacity(group)) return false;
  }
  return true;
}

void Scheduler::start(Jobs::iterator job) {
  size_t slot = 0;
  while (count_started([&](const ActiveJob& other) { return other.end.slot == slot; }) > 0) ++slot;
  job->end.slot = job->options.slot.value_or(slot);
  move_in_order(waiting_, job, running_);
  if (job->cached) return;
  job->cached = job->length();
  if (const size_t shared = prefixes_.shared_length(job->tokens, job->options.adapter_scales);
      shared >= job->length() + page_tokens)
    job->branch_at = shared;
  job->listener->report({job->prompt_size, job->length(), job->length()});
}

void Scheduler::draft() {
  drafter_.propose(running_, decoder_.limits());
  if (std::ranges::all_of(decoder_.pool().groups(), &StreamGroup::is_paged)) return;
  size_t forks = 0;
  for (ActiveJob& job : running_) {
    if (!job.drafts.empty() && ++forks > most_draft_forks) job.drop_drafts();
    if (!job.drafts.empty()) job.before_drafts = job.sequence;
  }
}

/// Gives up the drafts, or else the youngest job. One job alone always fits, since the pool holds a whole context.
bool Scheduler::lighten() {
  if (std::ranges::any_of(running_, [](const ActiveJob& job) { return !job.drafts.empty(); })) {
    std::ranges::for_each(running_, &ActiveJob::drop_drafts);
    return true;
  }
  if (!flights_.empty() || !rested_.empty()) {
    wake_rested();
    land_all();
    return true;
  }
  if (running_.size() == 1) return false;
  pause(std::prev(running_.end()));
  return true;
}

/// Half of the prompt tokens go to the oldest prompt, so that it ends, and the rest to the shortest, so that they
/// need not wait for it.
void Scheduler::plan() {
  readers_.clear();
  size_t budget = decoder_.limits().batch_tokens;
  bool is_mixed = false;
  for (ActiveJob& job : running_) {
    job.planned = job.is_decoding() || !decoder_.is_causal() ? job.remaining() + job.drafts.size() : 0;
    budget -= job.planned;
    if (job.planned == 0) readers_.push_back(&job);
    // The logits of a whole step would take hundreds of megabytes.
    is_mixed |= job.is_decoding() ? !has_quick_prompts_
                                  : job.wanted_from + 1 < job.tokens.size() && decoder_.width(Output::logits) > 0;
  }
  if (decoder_.has_encoder()) plan_sources(budget);
  if (readers_.empty()) return;
  // An image that cannot be cut may go past the budget, but not past the step's rows.
  size_t rows = budget;
  if (is_mixed) budget = std::min(budget, mixed_tokens);
  const auto grant = [&](ActiveJob& job, size_t most) {
    const size_t stop = needs_snapshots_ ? job.next_snapshot(options_.snapshot_interval) : job.tokens.size();
    const size_t from = job.length() + job.planned;
    const size_t count =
        job.stop_by_images(std::min(from + most, stop), decoder_.needs_whole_images(), from + rows) - from;
    job.planned += count;
    rows -= count;
    budget -= std::min(count, budget);
  };
  grant(*readers_.front(), (budget + 1) / 2);
  std::ranges::sort(readers_, {}, [](const ActiveJob* job) { return std::pair(job->remaining(), job->id); });
  for (ActiveJob* job : readers_) grant(*job, budget);
}

/// A source is read whole, with the start of its reply, or waits for a step that has the room.
void Scheduler::plan_sources(size_t& budget) {
  for (ActiveJob* job : readers_) {
    const size_t rows = job->length() == 0 ? std::min(decoder_.source_length(job->tokens) + 1, job->tokens.size()) : 0;
    // One that no step could hold is refused by the decoder.
    if (rows > budget && budget < decoder_.limits().batch_tokens) continue;
    job->planned = rows;
    budget -= std::min(rows, budget);
  }
  std::erase_if(readers_, [](const ActiveJob* job) { return job->length() + job->planned == 0; });
}

/// False when the step does not fit in the pool, even without its cache.
bool Scheduler::make_room() {
  const BlockPool& pool = decoder_.pool();
  for (size_t group = 0; group < pool.groups().size();) {
    size_t needed = 0;
    for (const ActiveJob& job : running_)
      needed += job.planned == 0 ? 0 : job.sequence->blocks_needed(group, job.planned);
    if (needed <= pool.free_blocks(group)) {
      ++group;
    } else if (!prefixes_.evict()) {
      return false;
    }
  }
  return true;
}

void Scheduler::settle(Jobs::iterator job) {
  job->sequence->leave_windows();
  status_.longest = std::max(status_.longest, job->length());
  if (job->end.failure || job->is_done) return finish(running_, job);
  if (job->is_worth_caching) remember(*job);
  if (job->tokens.size() <= decoder_.limits().context) return;
  pause(job);
  job->shift();
}

void Scheduler::remember(const ActiveJob& job) {
  if (decoder_.is_causal() && job.sequence && !job.end.failure) prefixes_.insert(job.tokens, *job.sequence);
}

void Scheduler::pause(Jobs::iterator job) {
  ++status_.pauses;
  drafter_.release(*job);
  remember(*job);
  job->sequence.reset();
  move_in_order(running_, job, waiting_);
}

void Scheduler::finish(Jobs& jobs, Jobs::iterator job) {
  drafter_.release(*job);
  remember(*job);
  if (job->sequence) slot_tokens_[job->end.slot].assign(job->tokens.data(), job->tokens.data() + job->length());
  const std::shared_ptr<Listener> listener = std::move(job->listener);
  const JobEnd end = job->end;
  jobs.erase(job);
  listener->end(end);
}

void Scheduler::fail_all(const std::exception_ptr& failure) {
  land_all();
  for (Jobs* jobs : {&running_, &waiting_}) {
    while (!jobs->empty()) {
      remember(jobs->front());
      jobs->front().end.failure = failure;
      finish(*jobs, jobs->begin());
    }
  }
}

void Scheduler::trim_cache() {
  size_t running_bytes = 0;
  for_each_started([&](const ActiveJob& job) { running_bytes += job.sequence->bytes(); });
  const auto is_too_large = [&] {
    const size_t bytes = decoder_.pool().bytes_in_use();
    return prefixes_.size() > most_cached_states ||
           (bytes > running_bytes && bytes - running_bytes > options_.cache_bytes);
  };
  while (is_too_large() && prefixes_.evict()) {
  }
}

const SchedulerStatus& Scheduler::status() {
  status_.running.clear();
  for_each_started([&](const ActiveJob& job) {
    status_.running.push_back({job.id, job.end.slot, job.tokens.size(), job.tokens.size() - job.prompt_size});
  });
  status_.waiting = waiting_.size();
  status_.pool_bytes = decoder_.pool().bytes_in_use();
  return status_;
}

}  // namespace puna
