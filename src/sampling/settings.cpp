#include "sampling/settings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/metadata.h"
#include "options/values.h"

namespace puna {
namespace {

using Settings = SamplerSettings;

// Far above any useful penalty or temperature, and far below where their products overflow.
constexpr double large = 1e6;
constexpr size_t most_breakers = 256;
constexpr size_t longest_breaker = 256;

struct StageName {
  SamplerStage stage;
  char letter;
  std::array<std::string_view, 3> names;
};

constexpr std::array<StageName, 10> stage_names = {{
    {SamplerStage::penalties, 'e', {"penalties"}},
    {SamplerStage::dry, 'd', {"dry"}},
    {SamplerStage::top_n_sigma, 's', {"top_n_sigma"}},
    {SamplerStage::top_k, 'k', {"top_k"}},
    {SamplerStage::typical, 'y', {"typ_p", "typical_p", "typical"}},
    {SamplerStage::top_p, 'p', {"top_p", "nucleus"}},
    {SamplerStage::min_p, 'm', {"min_p"}},
    {SamplerStage::xtc, 'x', {"xtc"}},
    {SamplerStage::temperature, 't', {"temperature", "temp"}},
    {SamplerStage::infill, 'i', {"infill"}},
}};

template <typename Matches>
void add_stage(Settings& settings, std::string_view given, const Matches& matches) {
  const auto* found = std::ranges::find_if(stage_names, matches);
  if (found == stage_names.end()) {
    std::string known;
    for (const StageName& stage : stage_names) known += fmt::format(" {} ({})", stage.names[0], stage.letter);
    fail_usage("unknown sampler {}; there are:{}", quote(given), known);
  }
  if (std::ranges::count(settings.stages, found->stage) > 0) fail_usage("{} is listed twice", found->names[0]);
  settings.stages.push_back(found->stage);
}

void set_stages_by_name(Settings& settings, std::string_view text) {
  std::string list = lower_case(text);
  std::ranges::replace(list, '-', '_');
  std::ranges::replace(list, ',', ';');
  settings.stages.clear();
  for (const std::string_view piece : split(list, ';')) {
    const std::string_view name = trim(piece);
    if (name.empty()) continue;
    add_stage(settings, name, [&](const StageName& stage) { return std::ranges::count(stage.names, name) > 0; });
  }
}

void set_seed(Settings& settings, std::string_view text) {
  const int64_t seed = parse_integer(text);
  // llama.cpp's seed has 32 bits, so its clients also write -1 as 4294967295.
  settings.seed = seed == -1 || seed == UINT32_MAX ? std::nullopt : std::optional(static_cast<uint64_t>(seed));
}

void add_bias(Settings& settings, std::string_view text) {
  const size_t sign = text.find_first_of("+-");
  if (sign == 0 || sign == std::string_view::npos) {
    fail_usage("expected a token and its bias, such as 15043+1 or 15043-inf, found {}", quote(text));
  }
  const std::string_view bias = text.substr(sign);
  settings.logit_bias.push_back(
      {parse_value<Token>(text.substr(0, sign), 0), lower_case(bias) == "-inf" ? -INFINITY : parse_value<float>(bias)});
}

void add_breaker(Settings& settings, std::string_view text) {
  if (!settings.dry_breakers || text == "none") settings.dry_breakers.emplace();
  if (text.size() > longest_breaker || settings.dry_breakers->size() == most_breakers) {
    fail_usage("expected at most {} breakers of at most {} bytes", most_breakers, longest_breaker);
  }
  if (text != "none" && !text.empty()) settings.dry_breakers->emplace_back(text);
}

template <typename T, typename... Bounds>
auto into(T Settings::* member, Bounds... bounds) {
  return [=](Settings& settings, std::string_view text) { settings.*member = parse_value<T>(text, bounds...); };
}

}  // namespace

void set_stages_by_letter(Settings& settings, std::string_view text) {
  settings.stages.clear();
  for (const char& letter : text) {
    add_stage(settings, {&letter, 1}, [&](const StageName& stage) { return stage.letter == letter; });
  }
}

std::span<const SamplerSetting> sampler_table() {
  static const std::vector<SamplerSetting> table = {
      {"seed", "-s --seed N", "the same seed gives the same text; -1 for a random one (the default)", set_seed},
      {"temperature", "--temp --temperature N", "0 always takes the likeliest token (0.8)",
       into(&Settings::temperature, -large, large), "temp"},
      {"top_k", "--top-k N $LLAMA_ARG_TOP_K", "keep the N likeliest tokens; 0 for all (40)", into(&Settings::top_k),
       "top_k"},
      {"top_p", "--top-p P", "keep the likeliest tokens that add up to P (0.95)", into(&Settings::top_p, 0, 1),
       "top_p"},
      {"min_p", "--min-p P", "keep tokens at least P times as likely as the best (0.05)", into(&Settings::min_p, 0, 1),
       "min_p"},
      {"typical_p", "--typical --typical-p P", "keep the most typical tokens that add up to P (1)",
       into(&Settings::typical_p, 0, 1)},
      {"top_n_sigma", "--top-nsigma --top-n-sigma N", "keep logits within N deviations of the best (-1, off)",
       into(&Settings::top_n_sigma, -large, large)},
      {"xtc_probability", "--xtc-probability P", "how often to exclude the top choices (0)",
       into(&Settings::xtc_probability, 0, 1), "xtc_probability"},
      {"xtc_threshold", "--xtc-threshold P", "how likely a top choice is (0.1)", into(&Settings::xtc_threshold, 0, 1),
       "xtc_threshold"},
      {"min_keep", "--min-keep N", "tokens that top-p, min-p, typical and XTC must leave (0)",
       into(&Settings::min_keep)},
      {"dynatemp_range", "--dynatemp-range N", "how far the entropy moves the temperature either way (0)",
       into(&Settings::dynamic_range, 0, large)},
      {"dynatemp_exponent", "--dynatemp-exp N", "the power of the entropy in that (1)",
       into(&Settings::dynamic_exponent, 0, large)},
      {"repeat_last_n", "--repeat-last-n N", "tokens that the three penalties look back on; -1 for all (64)",
       into(&Settings::repeat_last_n, -1), "penalty_last_n"},
      {"repeat_penalty", "--repeat-penalty N", "divides the logit of a token seen there (1)",
       into(&Settings::repeat_penalty, 1 / large, large), "penalty_repeat"},
      {"presence_penalty", "--presence-penalty N", "is taken from it once (0)",
       into(&Settings::presence_penalty, -large, large)},
      {"frequency_penalty", "--frequency-penalty N", "is taken from it each time it was seen (0)",
       into(&Settings::frequency_penalty, -large, large)},
      {"dry_multiplier", "--dry-multiplier N", "the DRY penalty for continuing a repeated phrase (0)",
       into(&Settings::dry_multiplier, 0, large)},
      {"dry_base", "--dry-base N", "its growth with each further token (1.75)", into(&Settings::dry_base, 0, large)},
      {"dry_allowed_length", "--dry-allowed-length N", "tokens that may repeat freely (2)",
       into(&Settings::dry_allowed_length)},
      {"dry_penalty_last_n", "--dry-penalty-last-n N", "tokens that DRY looks back on (-1, all)",
       into(&Settings::dry_last_n, -1)},
      {"dry_sequence_breakers", "--dry-sequence-breaker TEXT", R"(ends a phrase, or "none"; may repeat (\n : " *))",
       add_breaker},
      {"mirostat", "--mirostat N", "use Mirostat 1 or 2 instead of the filters and penalties (0)",
       into(&Settings::mirostat, 0, 2), "mirostat"},
      {"mirostat_tau", "--mirostat-ent N", "the surprise that it aims for, in bits (5)",
       into(&Settings::mirostat_tau, 0, large), "mirostat_tau"},
      {"mirostat_eta", "--mirostat-lr N", "its learning rate (0.1)", into(&Settings::mirostat_eta, 0, large),
       "mirostat_eta"},
      {"logit_bias", "-l --logit-bias TOKEN+BIAS", "such as 15043+1, or 15043-inf to ban a token; may repeat",
       add_bias},
      {"ignore_eos", "--ignore-eos", "ban the tokens that end a reply", into(&Settings::ignore_eos)},
      {"samplers", "--samplers LIST", "the order (penalties;dry;top_n_sigma;top_k;typ_p;top_p;min_p;xtc;temperature)",
       set_stages_by_name, "sequence"},
      {"", "--sampler-seq --sampling-seq LETTERS", "the same by letter (edskypmxt)", set_stages_by_letter},
  };
  return table;
}

std::string_view stage_name(SamplerStage stage) {
  return std::ranges::find(stage_names, stage, &StageName::stage)->names[0];
}

SamplerSettings model_sampler_settings(const Metadata& metadata) {
  Settings settings;
  for (const SamplerSetting& setting : sampler_table()) {
    const auto entry = metadata.entries().find(fmt::format("general.sampling.{}", setting.model_key));
    if (setting.model_key.empty() || entry == metadata.entries().end()) continue;
    const auto* text = std::get_if<std::string>(&entry->second);
    try {
      Settings changed = settings;
      setting.set(changed, text != nullptr ? *text : describe(entry->second));
      settings = std::move(changed);
    } catch (const UsageError& error) {
      log::warning("ignoring the model's {}: {}", entry->first, error.what());
    }
  }
  return settings;
}

void SamplerChoices::choose(const SamplerSetting& setting, std::string_view value) {
  Settings trial;
  setting.set(trial, value);
  choices_.emplace_back(&setting, value);
}

SamplerSettings SamplerChoices::over(SamplerSettings defaults) const {
  for (const auto& [setting, value] : choices_) setting->set(defaults, value);
  return defaults;
}

}  // namespace puna
