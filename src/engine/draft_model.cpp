#include "engine/draft_model.h"

#include <algorithm>
#include <map>

namespace puna {
namespace {

constexpr size_t most_cached_states = 256;

}  // namespace

/// False when the pool is full.
bool DraftModel::add_chunk(Sequence& sequence, std::span<const Token> tokens, Wanted wanted) {
  for (size_t group = 0; group < decoder_.pool().groups().size(); ++group) {
    while (sequence.blocks_needed(group, tokens.size()) > decoder_.pool().free_blocks(group)) {
      if (!prefixes_.evict()) return false;
    }
  }
  sequence.reserve(tokens.size());
  // The larger model may have a few more tokens.
  for (const Token token : tokens)
    inputs_.push_back(static_cast<size_t>(token) < decoder_.vocabulary_size() ? token : 0);
  chunks_.push_back({&sequence, std::span(inputs_).last(tokens.size()), wanted});
  return true;
}

/// The jobs are those of the chunks whose logits are wanted. Gives the ones that go on.
std::vector<ActiveJob*> DraftModel::run(std::span<ActiveJob* const> jobs, const Take& take) {
  std::vector<ActiveJob*> going;
  if (chunks_.empty()) return going;
  const auto started = std::chrono::steady_clock::now();
  const std::span<const float> logits = decoder_.step(chunks_);
  const size_t width = decoder_.width(Output::logits);
  for (size_t row = 0; row < jobs.size(); ++row) {
    if (take(*jobs[row], logits.subspan(row * width, width))) going.push_back(jobs[row]);
  }
  if (inputs_.size() <= 2 * chunks_.size()) note_step(started);
  return going;
}

void DraftModel::propose(std::span<ActiveJob* const> jobs, const Take& take) {
  const DecoderLimits& limits = decoder_.limits();
  const auto start_step = [&] {
    chunks_.clear();
    inputs_.clear();
    inputs_.reserve(limits.batch_tokens);
  };
  start_step();
  std::vector<ActiveJob*> asked;
  for (ActiveJob* job : jobs) {
    const std::span<const Token> tokens = job->tokens;
    std::optional<Sequence>& state = job->drafting.model_state;
    if (tokens.size() > limits.context) release(*job);
    if (tokens.size() > limits.context || chunks_.size() == limits.sequences) continue;
    if (!state) state = prefixes_.find(tokens.first(tokens.size() - 1));
    if (!state) state = decoder_.new_sequence();
    const size_t count = std::min(tokens.size() - state->length(), limits.batch_tokens - inputs_.size());
    const bool catches_up = state->length() + count == tokens.size();
    if (count == 0) continue;
    if (!add_chunk(*state, tokens.subspan(state->length(), count), catches_up ? Wanted::last : Wanted::none)) {
      release(*job);
    } else if (catches_up) {
      asked.push_back(job);
    }
  }
  // Drafts go into forks, so no state ever has to go back.
  std::map<const ActiveJob*, Sequence> forks;
  while (!(asked = run(asked, take)).empty()) {
    start_step();
    std::erase_if(asked, [&](const ActiveJob* job) {
      Sequence& fork = forks.try_emplace(job, *job->drafting.model_state).first->second;
      return fork.length() == limits.context || !add_chunk(fork, std::span(job->drafts).last(1), Wanted::last);
    });
  }
}

void DraftModel::release(ActiveJob& job) {
  std::optional<Sequence>& state = job.drafting.model_state;
  if (state && state->length() > 0) prefixes_.insert(job.tokens, *state);
  state.reset();
  while (prefixes_.size() > most_cached_states && prefixes_.evict()) {
  }
}

}  // namespace puna
