#include "layers/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "base/error.h"
#include "layers/arithmetic.h"
#include "layers/heads.h"

namespace puna {
namespace {

size_t rotated_columns(const Settings& settings, bool has_window) {
  const bool has_own = has_window && settings.has_any("rope.dimension_count_swa");
  const std::string_view key = has_own ? "rope.dimension_count_swa" : "rope.dimension_count";
  const size_t head = read_key_size(settings, has_window);
  const size_t columns = settings.count(key, {.fallback = head, .most = head});
  if (columns % 2 != 0) fail("the setting {} should be even, but is {}", settings.name(key), columns);
  return columns;
}

size_t original_context(const Settings& settings) {
  const size_t stated = settings.count("rope.scaling.original_context_length", {.fallback = 0, .least = 0});
  return stated > 0 ? stated : settings.count("context_length");
}

/// Pairs that turn often within the original context keep their speed, and those that turn seldom are slowed by the
/// whole factor. The ones between are blended.
void stretch_by_yarn(std::vector<double>& frequencies, const Settings& settings, double base, double factor,
                     bool rounds) {
  const auto context = static_cast<double>(original_context(settings));
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(context / (2 * std::numbers::pi * turns)) / std::log(base);
  };
  const double fast = pair_that_turns(settings.positive("rope.scaling.yarn_beta_fast", 32));
  const double slow = pair_that_turns(settings.positive("rope.scaling.yarn_beta_slow", 1));
  const double first = std::max(rounds ? std::floor(fast) : fast, 0.0);
  const double last = std::min(rounds ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    const double slowed = std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 0.001), 0.0, 1.0);
    frequencies[pair] *= std::lerp(1.0, 1 / factor, slowed);
  }
}

/// LongRoPE's choice follows the context, not the text, so that a token's keys never change.
Weight stored_factors(const Scope& model, size_t pairs) {
  if (!model.has("rope_factors_long.weight") &&
      model.settings().get<std::string>("rope.scaling.type", "") != "longrope")
    return model.optional_weight("rope_freqs.weight", {pairs});
  const Weight for_long = model.weight("rope_factors_long.weight", {pairs});
  const Weight for_short = model.weight("rope_factors_short.weight", {pairs});
  return model.context() > original_context(model.settings()) ? for_long : for_short;
}

/// Llama 4's rule: a step up for each original context that lies before the token.
Value record_query_scales(const Scope& model) {
  const Settings& settings = model.settings();
  const std::optional<float> strength = settings.find_positive("attention.temperature_scale");
  if (!strength) return {};
  const size_t period = settings.count("attention.temperature_length", {.fallback = original_context(settings)});
  if (model.context() <= period) return {};
  std::vector<float> scales(model.context());
  for (size_t position = 0; position < scales.size(); ++position) {
    const size_t periods = position / period;
    scales[position] = 1 + *strength * std::log1p(static_cast<float>(periods));
  }
  Recorder& recorder = model.recorder();
  return recorder.add(
      Embed{.ids = recorder.positions(), .table = model.constant("query_scales", {scales.size(), 1}, scales)});
}

void divide_by_stored_factors(std::vector<double>& frequencies, const Scope& model) {
  const Weight stored = stored_factors(model, frequencies.size());
  if (!stored) return;
  const std::vector<float> factors = stored->to_floats();
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    if (!(factors[pair] > 0)) fail("tensor {} should hold positive factors, but holds {}", stored->name, factors[pair]);
    frequencies[pair] /= factors[pair];
  }
}

double read_factor(const Settings& settings) {
  return settings.find_positive("rope.scaling.factor")
      .value_or(settings.find_positive("rope.scale_linear").value_or(1));
}

std::vector<size_t> section_axes(const Settings& settings, RopeSections sections, size_t pairs) {
  constexpr std::string_view key = "rope.dimension_sections";
  const auto sizes = settings.get(key, std::vector<int64_t>());
  const auto fits = [&](int64_t size) { return size >= 0 && std::cmp_less_equal(size, most_head_columns); };
  if (sizes.size() < 3 || !std::ranges::all_of(sizes, fits))
    fail("the setting {} should list the pairs of three axes", settings.name(key));
  std::vector<size_t> axes;
  for (int64_t pair = 0; axes.size() < pairs; ++pair) {
    const int64_t in_turn = pair / 3 < sizes[pair % 3] ? pair % 3 : 0;
    const int64_t in_runs = pair < sizes[0] ? 0 : pair < sizes[0] + sizes[1] ? 1 : 2;
    axes.push_back(sections == RopeSections::in_turn ? in_turn : in_runs);
  }
  return axes;
}

Value angles_at(const Scope& model, Value positions, const std::vector<double>& frequencies, double magnitude,
                size_t lag) {
  // No trained model comes near this, and a product of it with any position is still a finite float.
  constexpr double largest = 1e6;
  const auto is_sane = [](double value) { return std::abs(value) <= largest; };
  if (!std::ranges::all_of(frequencies, is_sane) || !is_sane(magnitude)) {
    fail("the settings {} should give frequencies and a magnitude of at most {}, but do not",
         model.settings().name("rope.*"), largest);
  }
  return model.recorder().add(RopeAngles{.positions = positions,
                                         .frequencies = {frequencies.begin(), frequencies.end()},
                                         .magnitude = static_cast<float>(magnitude),
                                         .lag = static_cast<int32_t>(lag)});
}

}  // namespace

Value record_angles(const Scope& model, const std::vector<double>& frequencies, double magnitude, size_t lag) {
  return angles_at(model, model.recorder().positions(), frequencies, magnitude, lag);
}

Value record_axial_angles(const Scope& model, std::span<const Value> positions, std::span<const size_t> axes,
                          const std::vector<double>& frequencies, double magnitude) {
  Value sum;
  for (size_t axis = 0; axis < positions.size(); ++axis) {
    std::vector<float> mask(2 * axes.size());
    for (size_t column = 0; column < mask.size(); ++column) mask[column] = axes[column % axes.size()] == axis ? 1 : 0;
    const Value own = multiply(model, angles_at(model, positions[axis], frequencies, magnitude, 0),
                               model.constant("rope_axis", {mask.size()}, mask));
    sum = sum ? add(model, sum, own) : own;
  }
  return sum;
}

std::vector<double> rope_frequencies(size_t columns, double base) {
  std::vector<double> frequencies(columns / 2);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    frequencies[pair] = std::pow(base, -2 * static_cast<double>(pair) / static_cast<double>(columns));
  }
  return frequencies;
}

double yarn_magnitude(double factor, double strength) { return 1 + 0.1 * strength * std::log(std::max(factor, 1.0)); }

Rope window_rope(const Scope& model, RopePairs pairs, float usual_base) {
  const float base = model.settings().positive("rope.freq_base_swa", usual_base);
  return {record_angles(model, rope_frequencies(rotated_columns(model.settings(), true), base)), pairs};
}

std::vector<double> scaled_frequencies(const Scope& model, double base, const YarnHabits& habits) {
  const Settings& settings = model.settings();
  settings.allow_only("rope.scaling.type", {"none", "linear", "yarn", "longrope"});
  const auto kind = settings.get<std::string>("rope.scaling.type", "linear");
  const double factor = read_factor(settings);
  std::vector<double> frequencies = rope_frequencies(rotated_columns(settings, false), base);
  divide_by_stored_factors(frequencies, model);
  if (kind == "yarn") stretch_by_yarn(frequencies, settings, base, factor, habits.rounds_range);
  for (double& frequency : frequencies) frequency /= kind == "linear" ? factor : 1;
  return frequencies;
}

Rope scaled_rope(const Scope& model, RopePairs pairs, const YarnHabits& habits, RopeSections sections) {
  const Settings& settings = model.settings();
  const std::vector<double> frequencies = scaled_frequencies(model, settings.positive("rope.freq_base", 10000), habits);
  double magnitude = settings.positive("rope.scaling.attn_factor", 1);
  if (settings.get<std::string>("rope.scaling.type", "") == "yarn") {
    const std::optional<float> strength = settings.find_positive("rope.scaling.yarn_log_multiplier");
    if (!strength || !habits.scales_whole_heads)
      magnitude *= yarn_magnitude(read_factor(settings)) / yarn_magnitude(read_factor(settings), strength.value_or(0));
  }
  if (sections != RopeSections::none) settings.find("rope.dimension_sections");
  if (sections == RopeSections::none || model.image_width() == 0)
    return {record_angles(model, frequencies, magnitude), pairs, record_query_scales(model)};
  Recorder& recorder = model.recorder();
  const std::array positions = {recorder.positions(), recorder.input("row_positions", Rows::tokens, 1),
                                recorder.input("column_positions", Rows::tokens, 1)};
  const std::vector<size_t> axes = section_axes(settings, sections, frequencies.size());
  return {record_axial_angles(model, positions, axes, frequencies, magnitude), pairs, record_query_scales(model)};
}

}  // namespace puna
