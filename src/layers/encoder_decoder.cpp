#include "layers/encoder_decoder.h"

#include <cmath>

#include "layers/heads.h"
#include "layers/linear.h"

namespace puna {
namespace {

/// To each side, in all heads together.
constexpr size_t most_biases = size_t{1} << 22;

/// Half of the ranges hold one distance each, and the others are equally wide on a logarithmic scale.
size_t range_of(size_t distance, size_t ranges, size_t reach) {
  const size_t exact = ranges / 2;
  if (distance < exact) return distance;
  const auto logarithm = [&](size_t of) { return std::log(static_cast<double>(of) / static_cast<double>(exact)); };
  // A distance on the edge of two ranges is in the farther one, however the logarithms round.
  const double further = logarithm(distance) / logarithm(reach) * static_cast<double>(ranges - exact) + 1e-9;
  return std::min(exact + static_cast<size_t>(further), ranges - 1);
}

Projection load_queries(const Scope& block, const std::string& name, Value input) {
  const Heads heads = read_heads(block);
  return load_projection(block, name + "_q", input.width, heads.count * heads.key_size);
}

std::vector<Projection> load_keys_and_values(const Scope& block, const std::string& name, Value input) {
  const Heads heads = read_heads(block);
  return {load_projection(block, name + "_k", input.width, heads.key_count * heads.key_size),
          load_projection(block, name + "_v", input.width, heads.key_count * heads.value_size)};
}

}  // namespace

Weight load_distance_bias(const Scope& block, bool both_ways) {
  const Settings& settings = block.settings();
  const size_t heads = read_heads(block).count;
  const size_t all = settings.count("attention.relative_buckets_count", {.least = 4});
  const size_t reach =
      settings.count("attention.relative_max_distance", {.fallback = 128, .least = all, .most = most_biases / heads});
  const std::vector<float> stored = block.weight("attn_rel_b.weight", {all, heads})->to_floats();
  const size_t ranges = both_ways ? all / 2 : all;
  const size_t width = 2 * reach + 1;
  std::vector<float> bias(heads * width);
  for (size_t place = 0; place < width; ++place) {
    const size_t range = place <= reach ? range_of(reach - place, ranges, reach)
                         : both_ways    ? ranges + range_of(place - reach, ranges, reach)
                                        : 0;
    for (size_t head = 0; head < heads; ++head) bias[head * width + place] = stored[range * heads + head];
  }
  return block.constant("attn_rel_b.weight", {heads, width}, bias);
}

Value attend_within(const Scope& block, Value input, const Attention& form, Value residual) {
  Recorder& recorder = block.recorder();
  Linear linear{input, load_keys_and_values(block, "attn", input)};
  linear.projections.push_back(load_queries(block, "attn", input));
  const std::vector<Value> parts = recorder.add(linear);
  Attention attention = form;
  attention.queries =
      recorder.add(StoreKeys{.queries = parts[2], .keys = parts[0], .values = parts[1], .stream = form.stream});
  return project_back(block, "attn_o", recorder.add(attention), residual);
}

Value store_source(const Scope& block, Value source, const Stream& stream) {
  Recorder& recorder = block.recorder();
  const std::vector<Value> parts = recorder.add(Linear{source, load_keys_and_values(block, "cross_attn", source)});
  recorder.add(StoreKeys{.queries = parts[0], .keys = parts[0], .values = parts[1], .stream = stream});
  return parts[0];
}

Value attend_to_source(const Scope& block, Value input, const Attention& form, Value residual, Value* queries) {
  Recorder& recorder = block.recorder();
  const Attention attention{.queries = recorder.project(input, load_queries(block, "cross_attn", input)),
                            .scale = form.scale,
                            .stream = recorder.seen_from(form.stream, "source_places")};
  if (queries != nullptr) *queries = attention.queries;
  const Value attended = block.wanted_rows(recorder.add(attention));
  return project_back(block, "cross_attn_o", attended, block.wanted_rows(residual));
}

}  // namespace puna
