#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/token.h"

namespace puna {

class Metadata;

enum class SamplerStage : uint8_t {
  penalties,
  dry,
  top_n_sigma,
  top_k,
  typical,
  top_p,
  min_p,
  xtc,
  temperature,
  infill
};

struct LogitBias {
  Token token = 0;
  float bias = 0;  // minus infinity bans the token
};

/// The meanings and defaults are llama.cpp's. `sampler_table` says what each is and keeps it within its range.
struct SamplerSettings {
  std::optional<uint64_t> seed;  // random when empty
  float temperature = 0.8F;
  float dynamic_range = 0;
  float dynamic_exponent = 1;
  int top_k = 40;
  float top_p = 0.95F;
  float min_p = 0.05F;
  float typical_p = 1;
  float top_n_sigma = -1;
  float xtc_probability = 0;
  float xtc_threshold = 0.1F;
  size_t min_keep = 0;

  int repeat_last_n = 64;  // -1 for all
  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  float dry_multiplier = 0;
  float dry_base = 1.75F;
  size_t dry_allowed_length = 2;
  int dry_last_n = -1;
  std::optional<std::vector<std::string>> dry_breakers;  // when empty: newline, colon, quotation mark and asterisk

  int mirostat = 0;  // version 1 or 2 replaces every stage but the temperature
  float mirostat_tau = 5;
  float mirostat_eta = 0.1F;

  bool ignore_eos = false;
  std::vector<LogitBias> logit_bias;
  std::vector<SamplerStage> stages = {SamplerStage::penalties, SamplerStage::dry,     SamplerStage::top_n_sigma,
                                      SamplerStage::top_k,     SamplerStage::typical, SamplerStage::top_p,
                                      SamplerStage::min_p,     SamplerStage::xtc,     SamplerStage::temperature};
};

/// One setting under each of its names.
struct SamplerSetting {
  std::string_view field;      // in a request; empty for a second spelling of a flag
  std::string_view signature;  // of its Option
  std::string_view help;
  /// Reads a value, or adds one item to a list. Fails with a UsageError, to which the caller adds the name.
  std::function<void(SamplerSettings&, std::string_view)> set;
  std::string_view model_key;  // after "general.sampling."; empty where models have no say
};

std::span<const SamplerSetting> sampler_table();

/// Such as "kpt". Fails with a UsageError.
void set_stages_by_letter(SamplerSettings& settings, std::string_view text);
std::string_view stage_name(SamplerStage stage);

/// The defaults, with those that the model recommends. A recommendation that is not valid gets a warning.
SamplerSettings model_sampler_settings(const Metadata& metadata);

/// What a user chose, kept apart until the model's defaults are known.
class SamplerChoices {
 public:
  /// Fails at once on a bad value.
  void choose(const SamplerSetting& setting, std::string_view value);
  SamplerSettings over(SamplerSettings defaults) const;

 private:
  std::vector<std::pair<const SamplerSetting*, std::string>> choices_;
};

}  // namespace puna
