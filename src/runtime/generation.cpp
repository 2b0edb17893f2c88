#include "runtime/generation.h"

#include <fmt/format.h>

namespace puna {
namespace {

double rate(size_t count, Seconds time) { return time.count() > 0 ? static_cast<double>(count) / time.count() : 0; }

std::string describe_rate(double rate) { return rate == 0 ? "" : fmt::format(", {:.1f}/s", rate); }

}  // namespace

double Usage::prompt_rate() const { return rate(prompt_tokens, prompt_time); }
double Usage::generation_rate() const {
  return generated_tokens == 0 ? 0 : rate(generated_tokens - 1, generation_time);
}

std::string count_tokens(size_t count) { return fmt::format("{} token{}", count, count == 1 ? "" : "s"); }

std::string describe_speed(const Usage& usage) {
  const std::string drafts = usage.drafted_tokens == 0 ? ""
                                                       : fmt::format("; {} of {} drafts were right",
                                                                     usage.accepted_tokens, usage.drafted_tokens);
  return fmt::format("[prompt: {} ({} cached){}; reply: {}{}{}]", count_tokens(usage.prompt_tokens),
                     usage.cached_tokens, describe_rate(usage.prompt_rate()), count_tokens(usage.generated_tokens),
                     describe_rate(usage.generation_rate()), drafts);
}

}  // namespace puna
