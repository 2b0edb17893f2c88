#pragma once

#include <optional>

#include "runtime/generation.h"
#include "runtime/loaded_model.h"

namespace puna {

/// How replies are made, as far as is known before the model and the prompt are.
struct ReplyChoices {
  ReplyOptions options;  // without its sampling, its rules and its context shift
  SamplerChoices sampling;
  std::optional<grammar::Format> format;
  bool shift_context = false;
  std::optional<size_t> keep = 0;  // empty for the whole prompt

  ReplyOptions for_model(const LoadedModel& model, size_t prompt_tokens) const {
    ReplyOptions result = options;
    result.sampling = sampling.over(model.sampler_defaults());
    if (shift_context) result.job.shift_keeping = keep.value_or(prompt_tokens);
    return result;
  }
};

}  // namespace puna
