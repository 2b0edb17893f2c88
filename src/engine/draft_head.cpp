#include "engine/draft_head.h"

#include <algorithm>
#include <utility>

namespace puna {

void DraftHead::follow(std::list<ActiveJob>& jobs) {
  const size_t width = decoder_.width(Output::hidden);
  const std::span<const float> all = decoder_.read(Output::hidden);
  hidden_.assign(all.begin(), all.end());
  chunks_.clear();
  tokens_.clear();
  tokens_.reserve(decoder_.limits().batch_tokens);
  size_t next_row = 0;
  for (ActiveJob& job : jobs) {
    const size_t row = std::exchange(next_row, next_row + job.planned);
    if (job.planned == 0) continue;
    job.drafting.hidden.clear();
    // A recurrent state goes back after a wrong draft, and its rows come again.
    const size_t count = job.length() - job.planned_from;
    if (count == 0 || job.end.failure) continue;
    // Nothing follows the last token of a job that is done, so any token will do.
    for (size_t index = job.planned_from + 1; index <= job.length(); ++index)
      tokens_.push_back(job.tokens[std::min(index, job.tokens.size() - 1)]);
    const std::span<const float> own = std::span(hidden_).subspan(row * width, count * width);
    chunks_.push_back(
        {&*job.sequence, job.planned_from, std::span(tokens_).last(count), own, Wanted::none, job.images});
    job.drafting.hidden.assign(own.last(width).begin(), own.end());
  }
  if (!chunks_.empty()) decoder_.run_head(chunks_);
}

/// Drafts never push anything out of the cache.
bool DraftHead::reserve(Sequence& sequence, size_t count) {
  const BlockPool& pool = decoder_.pool();
  for (size_t group = 0; group < pool.groups().size(); ++group) {
    if (sequence.blocks_needed(group, count) > pool.free_blocks(group)) return false;
  }
  sequence.reserve(count);
  return true;
}

void DraftHead::draft(std::vector<ActiveJob*> jobs, const Take& take) {
  const size_t width = decoder_.width(Output::hidden);
  hidden_.clear();
  for (const ActiveJob* job : jobs)
    hidden_.insert(hidden_.end(), job->drafting.hidden.begin(), job->drafting.hidden.end());
  while (!jobs.empty()) {
    const auto started = std::chrono::steady_clock::now();
    chunks_.clear();
    for (const ActiveJob* job : jobs) {
      chunks_.push_back({&*job->sequence, job->length() - 1 + job->drafts.size(),
                         std::span(job->drafts.empty() ? job->tokens : job->drafts).last(1),
                         std::span(hidden_).subspan(chunks_.size() * width, width), Wanted::last, job->images});
    }
    decoder_.run_head(chunks_);
    hidden_.clear();
    std::vector<ActiveJob*> going;
    for (size_t row = 0; row < jobs.size(); ++row) {
      ActiveJob& job = *jobs[row];
      if (!take(job, decoder_.read(Output::head_logits, row, 1)) || !reserve(*job.sequence, job.drafts.size()))
        continue;
      std::ranges::copy(decoder_.read(Output::head_hidden, row, 1), std::back_inserter(hidden_));
      going.push_back(&job);
    }
    note_step(started);
    jobs = std::move(going);
  }
}

void DraftHead::propose(std::span<ActiveJob* const> jobs, const Take& take) {
  std::vector<ActiveJob*> ready;
  std::ranges::copy_if(jobs, std::back_inserter(ready),
                       [](const ActiveJob* job) { return !job->drafting.hidden.empty(); });
  // The step reserves its own blocks, and may have fewer drafts.
  const auto give_back = [&] {
    for (ActiveJob* job : ready) job->sequence->keep(0);
  };
  try {
    draft(ready, take);
  } catch (const std::exception&) {
    give_back();
    throw;
  }
  give_back();
}

}  // namespace puna
