#include "models/import_rope.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/heads.h"

namespace puna {
namespace {

size_t rotated_columns(const Import& folder) { return folder.settings().count("rope.dimension_count"); }

void add_factors(Import& folder, const std::string& name, std::span<const float> factors) {
  folder.add(name, make_tensor(name, {factors.size()}, factors));
}

size_t original_context(const Import& folder, const Settings& rope) {
  constexpr std::string_view key = "original_max_position_embeddings";
  const size_t inner = rope.count(key, {.fallback = folder.settings().count("context_length")});
  return folder.config().count(key, {.fallback = inner});
}

/// GGUF has no setting for Llama 3's scaling. It stores what each frequency is divided by.
void import_llama3_scaling(Import& folder, const Settings& rope, double base) {
  const double factor = rope.positive("factor");
  const double few_turns = rope.positive("low_freq_factor");
  const double many_turns = rope.positive("high_freq_factor");
  if (many_turns < few_turns) {
    fail("the setting {} should be at least {}, but is {}", rope.name("high_freq_factor"), few_turns, many_turns);
  }
  const auto context = static_cast<double>(original_context(folder, rope));
  std::vector<float> divisors;
  for (const double frequency : rope_frequencies(rotated_columns(folder), base)) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = turns >= many_turns  ? 1
                        : turns <= few_turns ? 0
                                             : (turns - few_turns) / (many_turns - few_turns);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  add_factors(folder, "rope_freqs.weight", divisors);
}

void import_yarn(Import& folder, const Settings& rope, const YarnHabits& habits) {
  const size_t context = original_context(folder, rope);
  const float factor = rope.positive(
      "factor", static_cast<float>(folder.settings().count("context_length")) / static_cast<float>(context));
  folder.set("rope.scaling.factor", factor);
  folder.set_count("rope.scaling.original_context_length", context);
  if (const auto turns = rope.find_positive("beta_fast")) folder.set("rope.scaling.yarn_beta_fast", *turns);
  if (const auto turns = rope.find_positive("beta_slow")) folder.set("rope.scaling.yarn_beta_slow", *turns);

  std::optional<double> magnitude = rope.find_positive("attention_factor");
  const auto strength = rope.find_positive("mscale");
  const auto common_strength = rope.find_positive("mscale_all_dim");
  if (habits.scales_whole_heads && common_strength) {
    if (magnitude || strength != common_strength)
      fail("the setting {} should equal mscale_all_dim, with no attention_factor beside them", rope.name("mscale"));
    return folder.set("rope.scaling.yarn_log_multiplier", *common_strength / 10);
  }
  if (!magnitude && strength && common_strength) {
    magnitude = yarn_magnitude(factor, *strength) / yarn_magnitude(factor, *common_strength);
  }
  // In transformers this replaces YaRN's own magnitude, and in GGUF it multiplies it.
  if (magnitude) folder.set("rope.scaling.attn_factor", static_cast<float>(*magnitude / yarn_magnitude(factor)));
}

void import_long_rope(Import& folder, const Settings& rope) {
  for (const std::string kind : {"long", "short"}) {
    const std::vector<double> factors = rope.numbers(kind + "_factor");
    if (2 * factors.size() != rotated_columns(folder)) {
      fail("the setting {} should list {} factors, but lists {}", rope.name(kind + "_factor"),
           rotated_columns(folder) / 2, factors.size());
    }
    add_factors(folder, "rope_factors_" + kind + ".weight", std::vector<float>(factors.begin(), factors.end()));
  }
  const auto context = static_cast<float>(original_context(folder, rope));
  const float factor = rope.positive("factor", static_cast<float>(folder.settings().count("context_length")) / context);
  folder.set_count("rope.scaling.original_context_length", original_context(folder, rope));
  folder.set("rope.scaling.attn_factor",
             rope.positive("attention_factor", factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(context))));
}

/// The first pairs turn as they would in a whole head. GGUF stops the others with a huge divisor.
void import_proportional(Import& folder, const Settings& rope, float share) {
  std::vector<float> divisors(rotated_columns(folder) / 2, 1e30F);
  std::fill_n(divisors.begin(), static_cast<size_t>(share * static_cast<float>(divisors.size())),
              rope.positive("factor", 1));
  add_factors(folder, "rope_freqs.weight", divisors);
}

}  // namespace

Settings rope_config(const Import& folder, std::string_view layer_type) {
  const Settings& config = folder.config();
  if (layer_type != "sliding_attention" && config.has_any("rope_scaling.")) return config.under("rope_scaling.");
  const std::string own = fmt::format("rope_parameters.{}.", layer_type);
  return config.under(config.has_any(own) || layer_type == "sliding_attention" ? own : "rope_parameters.");
}

void import_rope(Import& folder, const RopeImport& options) {
  const Settings rope = rope_config(folder, options.layer_type);
  if (options.usual_sections.empty()) {
    rope.allow_only("mrope_section", {});
  } else {
    const std::vector<int64_t> stated = rope.get("mrope_section", options.usual_sections);
    std::vector<int32_t> sections(stated.begin(), stated.end());
    sections.resize(4);
    folder.set("rope.dimension_sections", std::move(sections));
  }
  const float base = rope.positive("rope_theta", folder.config().positive("rope_theta", 10000));
  folder.set("rope.freq_base", base);

  const std::string_view key = rope.find("rope_type") != nullptr ? "rope_type" : "type";
  rope.allow_only(key, {"default", "mrope", "linear", "llama3", "yarn", "longrope", "su", "proportional"});
  const auto kind = rope.get<std::string>(key, "default");
  const float share = rope.positive("partial_rotary_factor", folder.config().positive("partial_rotary_factor", 1));
  if (share > 1 || (share < 1 && !options.may_be_partial))
    fail("the setting partial_rotary_factor is {}, which is not supported; it should be 1", share);
  if (kind == "proportional") return import_proportional(folder, rope, share);
  folder.set_count("rope.dimension_count", static_cast<size_t>(share * static_cast<float>(rotated_columns(folder))));

  if (kind == "linear" || kind == "yarn") folder.set("rope.scaling.type", kind);
  if (kind == "linear") folder.set("rope.scaling.factor", rope.positive("factor"));
  if (kind == "llama3") import_llama3_scaling(folder, rope, base);
  if (kind == "longrope" || kind == "su") import_long_rope(folder, rope);
  if (kind == "yarn") {
    if (rope.get("truncate", true) != options.yarn.rounds_range)
      fail("the setting {} is {}, which is not supported", rope.name("truncate"), !options.yarn.rounds_range);
    import_yarn(folder, rope, options.yarn);
  }
  if (const auto strength = rope.find_positive("llama_4_scaling_beta")) {
    folder.set("attention.temperature_scale", *strength);
    folder.set_count("rope.scaling.original_context_length", original_context(folder, rope));
  }
}

void import_window_rope(Import& folder, float usual_base) {
  const Settings rope = rope_config(folder, "sliding_attention");
  rope.allow_only("rope_type", {"default"});
  rope.allow_only("partial_rotary_factor", {"1"});
  folder.set("rope.freq_base_swa", rope.positive("rope_theta", usual_base));
}

Tensor with_pairs_adjacent(const Tensor& tensor, size_t head_size) {
  if (head_size % 2 != 0 || tensor.shape[0] % head_size != 0) {
    fail("tensor {} should hold whole heads of an even size, but has the shape {} for heads of {}", quote(tensor.name),
         format_shape(tensor.shape), head_size);
  }
  return select_rows(tensor, tensor.shape[0], [head_size](size_t row) {
    const size_t column = row % head_size;
    return row - column + column / 2 + column % 2 * (head_size / 2);
  });
}

void make_pairs_adjacent(Import& folder) {
  const size_t size = read_key_size(folder.settings());
  for (const auto* ending : {"attn_q.weight", "attn_q.bias", "attn_k.weight", "attn_k.bias"})
    folder.transform(ending, [size](const Tensor& tensor) { return with_pairs_adjacent(tensor, size); });
}

}  // namespace puna
