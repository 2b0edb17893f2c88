#include "layers/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "layers/heads.h"

namespace puna {
namespace {

size_t rotated_columns(const Settings& settings) {
  constexpr std::string_view key = "rope.dimension_count";
  const size_t head = read_heads(settings).key_size;
  const size_t columns = settings.count(key, {.fallback = head, .most = head});
  if (columns % 2 != 0) fail("the setting {} should be even, but is {}", settings.name(key), columns);
  return columns;
}

/// Pairs that turn often within the original context keep their speed, and those that turn seldom are slowed by the
/// whole factor. The ones between are blended.
void stretch_by_yarn(std::vector<double>& frequencies, const Settings& settings, double base, double factor) {
  const size_t stated = settings.count("rope.scaling.original_context_length", {.fallback = 0, .least = 0});
  const auto context = static_cast<double>(stated > 0 ? stated : settings.count("context_length"));
  const auto pairs = static_cast<double>(frequencies.size());
  const auto pair_that_turns = [&](double turns) {
    return pairs * std::log(context / (2 * std::numbers::pi * turns)) / std::log(base);
  };
  const double first = std::max(std::floor(pair_that_turns(settings.positive("rope.scaling.yarn_beta_fast", 32))), 0.0);
  const double last =
      std::min(std::ceil(pair_that_turns(settings.positive("rope.scaling.yarn_beta_slow", 1))), 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    const double slowed = std::clamp((static_cast<double>(pair) - first) / std::max(last - first, 0.001), 0.0, 1.0);
    frequencies[pair] *= std::lerp(1.0, 1 / factor, slowed);
  }
}

void divide_by_stored_factors(std::vector<double>& frequencies, const Scope& model) {
  const Weight stored = model.optional_weight("rope_freqs.weight", {frequencies.size()});
  if (!stored) return;
  const std::vector<float> factors = stored->to_floats();
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    if (!(factors[pair] > 0)) fail("tensor {} should hold positive factors, but holds {}", stored->name, factors[pair]);
    frequencies[pair] /= factors[pair];
  }
}

Rope record(const Scope& model, RopePairs pairs, const std::vector<double>& frequencies, double magnitude) {
  // No trained model comes near this, and a product of it with any position is still a finite float.
  constexpr double largest = 1e6;
  const auto is_sane = [](double value) { return value <= largest; };
  if (!std::ranges::all_of(frequencies, is_sane) || !is_sane(magnitude)) {
    fail("the settings {} should give frequencies and a magnitude of at most {}, but do not",
         model.settings().name("rope.*"), largest);
  }
  Recorder& recorder = model.recorder();
  return {recorder.add(RopeAngles{.positions = recorder.positions(),
                                  .frequencies = {frequencies.begin(), frequencies.end()},
                                  .magnitude = static_cast<float>(magnitude)}),
          pairs};
}

}  // namespace

std::vector<double> rope_frequencies(size_t columns, double base) {
  std::vector<double> frequencies(columns / 2);
  for (size_t pair = 0; pair < frequencies.size(); ++pair) {
    frequencies[pair] = std::pow(base, -2 * static_cast<double>(pair) / static_cast<double>(columns));
  }
  return frequencies;
}

double yarn_magnitude(double factor, double strength) { return 1 + 0.1 * strength * std::log(std::max(factor, 1.0)); }

Rope plain_rope(const Scope& model, RopePairs pairs, float base) {
  return record(model, pairs, rope_frequencies(rotated_columns(model.settings()), base), 1);
}

Rope scaled_rope(const Scope& model, RopePairs pairs) {
  const Settings& settings = model.settings();
  settings.allow_only("rope.scaling.type", {"none", "linear", "yarn"});
  const auto kind = settings.get<std::string>("rope.scaling.type", "linear");
  const double base = settings.positive("rope.freq_base", 10000);
  const double factor =
      settings.find_positive("rope.scaling.factor").value_or(settings.find_positive("rope.scale_linear").value_or(1));
  double magnitude = settings.positive("rope.scaling.attn_factor", 1);

  std::vector<double> frequencies = rope_frequencies(rotated_columns(settings), base);
  divide_by_stored_factors(frequencies, model);
  if (kind == "linear") {
    for (double& frequency : frequencies) frequency /= factor;
  } else if (kind == "yarn") {
    stretch_by_yarn(frequencies, settings, base, factor);
    magnitude *= yarn_magnitude(factor);
  }
  return record(model, pairs, frequencies, magnitude);
}

}  // namespace puna
