#include "engine/drafter.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "engine/draft_head.h"
#include "engine/draft_model.h"

namespace puna {

Drafter::Drafter(const DraftOptions& options) : options_(options) {
  if (options.model == nullptr) return;
  if (options.model->has_head()) {
    model_ = std::make_unique<DraftHead>(*options.model);
  } else {
    model_ = std::make_unique<DraftModel>(*options.model);
  }
}

size_t Drafter::room_for(const ActiveJob& job) const {
  const size_t most =
      std::min({options_.most, job.options.most_drafts.value_or(SIZE_MAX), context_ - job.tokens.size()});
  return std::min(most - job.drafts.size(), room_);
}

bool Drafter::pays(double probability, double extra_seconds) const {
  return !options_.weighs_cost || probability * seconds_ > expected_tokens_ * (cost_.of_row() + extra_seconds);
}

void Drafter::add_draft(ActiveJob& job, Token token, double probability) {
  job.drafts.push_back(token);
  expected_tokens_ += probability;
  if (cost_.is_known()) seconds_ += cost_.of_row();
  --room_;
}

void Drafter::foresee(ActiveJob& job) {
  // The model may cut the same bytes into other tokens.
  constexpr double agreement = 0.85;
  double probability = agreement;
  for (const Token token : job.listener->foresee()) {
    if (room_for(job) == 0 || !pays(probability)) break;
    add_draft(job, token, probability);
    probability *= agreement;
  }
}

void Drafter::look_up(ActiveJob& job) {
  const Lookup& lookup = job.drafting.lookup;
  std::vector<Token> guesses;
  while (lookup.has_guess() && guesses.size() < room_for(job)) guesses.push_back(lookup.guess(job.tokens, guesses));
  guesses.erase(std::ranges::find_if_not(guesses, is_text), guesses.end());
  guesses.resize(job.listener->count_possible(guesses));
  double probability = 1;
  for (const Token token : guesses) {
    probability *= lookup.probability(job.drafts.size());
    if (!pays(probability)) break;
    add_draft(job, token, probability);
  }
}

void Drafter::ask_model(std::vector<ActiveJob*> jobs) {
  const double own_seconds = model_->seconds() / static_cast<double>(jobs.size());
  const auto wants_more = [&](const ActiveJob& job) {
    const double probability = std::pow(job.drafting.model_record.rate(), job.drafts.size() + 1);
    return room_for(job) > 0 &&
           (pays(probability, own_seconds) || (!job.drafts.empty() && job.drafts.size() < options_.least));
  };
  std::erase_if(jobs, [&](ActiveJob* job) {
    if (!wants_more(*job)) job->drafting.model_record.forget();
    return !wants_more(*job);
  });
  model_->propose(jobs, [&](ActiveJob& job, std::span<const float> logits) {
    seconds_ += own_seconds;
    const std::optional<Guess> guess = room_for(job) > 0 ? job.listener->guess(job.drafts, logits) : std::nullopt;
    if (!guess || guess->probability < options_.least_probability) {
      job.drafting.model_record.add(false);
      return false;
    }
    add_draft(job, guess->token, std::pow(job.drafting.model_record.rate(), job.drafts.size() + 1));
    return wants_more(job);
  });
  for (ActiveJob* job : jobs) {
    if (job->drafts.size() < options_.least) job->drafts.clear();
    job->drafting.is_from_model = true;
  }
}

void Drafter::propose(std::list<ActiveJob>& jobs, const DecoderLimits& limits) {
  if (options_.most == 0 || (options_.weighs_cost && !cost_.is_known())) return;
  const auto decoding = static_cast<size_t>(std::ranges::count_if(jobs, &ActiveJob::is_decoding));
  context_ = limits.context;
  // Prompts keep half of the spare rows.
  room_ = std::min(most_step_drafts, (limits.batch_tokens - jobs.size()) / (decoding < jobs.size() ? 2 : 1));
  expected_tokens_ = static_cast<double>(decoding);
  seconds_ = cost_.is_known() ? cost_.of_step(decoding) : 0;
  std::vector<ActiveJob*> undrafted;
  for (ActiveJob& job : jobs) {
    if (!job.is_decoding() || room_for(job) == 0) continue;
    job.drafting.is_from_model = false;
    try {
      if (options_.looks_up) {
        job.drafting.lookup.follow(job.tokens);
        look_up(job);
      }
      if (job.drafts.empty()) foresee(job);
      if (job.drafts.empty()) undrafted.push_back(&job);
    } catch (const std::exception&) {
      // Its listener meets the same fault with the real token, which ends this job alone.
      job.drafts.clear();
    }
  }
  try {
    if (model_ && !undrafted.empty()) ask_model(undrafted);
  } catch (const std::exception& error) {
    log::warning_once(fmt::format("the draft model is passed over: {}", error.what()));
    for (ActiveJob* job : undrafted) {
      job->drafts.clear();
      job->drafting.model_state.reset();
    }
  }
}

void Drafter::follow(std::list<ActiveJob>& jobs) {
  try {
    if (model_) model_->follow(jobs);
  } catch (const std::exception& error) {
    log::warning_once(fmt::format("the model's head is passed over: {}", error.what()));
  }
}

void Drafter::release(ActiveJob& job) {
  if (model_) model_->release(job);
  job.drop_drafts();
}

}  // namespace puna
