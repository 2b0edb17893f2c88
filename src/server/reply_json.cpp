#include "server/reply_json.h"

#include <algorithm>
#include <cmath>

namespace puna::server {

Json byte_list(std::string_view bytes) {
  Json list = Json::array();
  for (const char byte : bytes) list.push(static_cast<uint8_t>(byte));
  return list;
}

Json describe_timings(const Usage& usage) {
  const auto milliseconds_each = [](double rate) { return rate > 0 ? 1000 / rate : 0; };
  Json timings = Json::object({{"cache_n", usage.cached_tokens},
                               {"prompt_n", usage.prompt_tokens},
                               {"prompt_ms", usage.prompt_time.count() * 1000},
                               {"prompt_per_token_ms", milliseconds_each(usage.prompt_rate())},
                               {"prompt_per_second", usage.prompt_rate()},
                               {"predicted_n", usage.generated_tokens},
                               {"predicted_ms", usage.generation_time.count() * 1000},
                               {"predicted_per_token_ms", milliseconds_each(usage.generation_rate())},
                               {"predicted_per_second", usage.generation_rate()}});
  if (usage.drafted_tokens > 0)
    timings.add({{"draft_n", usage.drafted_tokens}, {"draft_n_accepted", usage.accepted_tokens}});
  return timings;
}

Json describe_settings(const ReplyOptions& options) {
  const SamplerSettings& settings = options.sampling;
  Json stages = Json::array();
  for (const SamplerStage stage : settings.stages) stages.push(stage_name(stage));
  const Json most = options.most_tokens ? Json(*options.most_tokens) : Json(-1);
  return Json::object({{"seed", static_cast<int64_t>(settings.seed.value_or(UINT32_MAX))},
                       {"temperature", settings.temperature},
                       {"dynatemp_range", settings.dynamic_range},
                       {"dynatemp_exponent", settings.dynamic_exponent},
                       {"top_k", settings.top_k},
                       {"top_p", settings.top_p},
                       {"min_p", settings.min_p},
                       {"top_n_sigma", settings.top_n_sigma},
                       {"xtc_probability", settings.xtc_probability},
                       {"xtc_threshold", settings.xtc_threshold},
                       {"typical_p", settings.typical_p},
                       {"repeat_last_n", settings.repeat_last_n},
                       {"repeat_penalty", settings.repeat_penalty},
                       {"presence_penalty", settings.presence_penalty},
                       {"frequency_penalty", settings.frequency_penalty},
                       {"dry_multiplier", settings.dry_multiplier},
                       {"dry_base", settings.dry_base},
                       {"dry_allowed_length", settings.dry_allowed_length},
                       {"dry_penalty_last_n", settings.dry_last_n},
                       {"mirostat", settings.mirostat},
                       {"mirostat_tau", settings.mirostat_tau},
                       {"mirostat_eta", settings.mirostat_eta},
                       {"min_keep", settings.min_keep},
                       {"ignore_eos", settings.ignore_eos},
                       {"samplers", stages},
                       {"stop", Json::array_of(options.stops)},
                       {"n_predict", most},
                       {"max_tokens", most},
                       {"n_keep", options.job.shift_keeping.value_or(0)},
                       {"n_probs", options.top_log_probabilities.value_or(0)},
                       {"post_sampling_probs", options.are_after_sampling}});
}

Json describe_scores(const Tokenizer& tokenizer, std::span<const Token> tokens,
                     std::span<const LogProbabilities> scores, bool are_after_sampling) {
  const auto entry = [&](Token token, float logarithm) {
    // As in the text, so that the bytes of a reply's tokens add up to it.
    const std::string_view bytes = tokenizer.is_control(token) ? "" : tokenizer.bytes(token);
    return Json::object(
        {{"id", token},
         {"token", bytes},
         {"bytes", byte_list(bytes)},
         {are_after_sampling ? "prob" : "logprob", are_after_sampling ? std::exp(logarithm) : logarithm}});
  };
  Json list = Json::array();
  for (size_t index = 0; index < scores.size(); ++index) {
    Json top = Json::array();
    for (const auto& [token, logarithm] : scores[index].top) top.push(entry(token, logarithm));
    list.push(entry(tokens[index], scores[index].chosen).add(are_after_sampling ? "top_probs" : "top_logprobs", top));
  }
  return list;
}

}  // namespace puna::server
