#include "layers/attention.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "layers/arithmetic.h"
#include "layers/heads.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {
namespace {

struct Projected {
  Value queries;
  Value keys;
  Value values;
  Value gates;
};

Projected project_heads(const Scope& block, Value input, const Heads& heads, const AttentionOptions& options,
                        bool has_keys) {
  const std::array widths = {heads.count * heads.key_size, heads.key_count * heads.key_size,
                             heads.key_count * heads.value_size};
  std::vector<Projection> parts;
  const auto load = [&](const std::string& name, size_t width) {
    Projection projection = load_projection(block, name, input.width, width);
    projection.residual = low_rank_update(block, name, input, width);
    return projection;
  };
  if (options.is_gated) {
    parts =
        load_fused_projections(block, "attn_q", input.width, std::array{heads.key_size, heads.value_size}, heads.count);
    parts[1].activation = Activation::sigmoid;
    std::swap(parts[0], parts[1]);
  } else if (has_keys && block.has("attn_qkv.weight")) {
    const std::vector<Value> all =
        block.recorder().add(Linear{input, load_fused_projections(block, "attn_qkv", input.width, widths)});
    return {all[0], all[1], all[2]};
  } else {
    parts = {load("attn_q", widths[0])};
  }
  const size_t queries = parts.size() - 1;
  if (has_keys) parts.push_back(load("attn_k", widths[1]));
  if (has_keys && (!options.normalizes_values || block.has("attn_v.weight")))
    parts.push_back(load("attn_v", widths[2]));
  const std::vector<Value> all = block.recorder().add(Linear{input, parts});
  return {all[queries], has_keys ? all[queries + 1] : Value(), has_keys ? all.back() : Value(),
          options.is_gated ? all[0] : Value()};
}

StoreKeys with_norms(const Scope& block, const Projected& projected, const Heads& heads,
                     const AttentionOptions& options) {
  StoreKeys store{.queries = projected.queries, .keys = projected.keys, .values = projected.values};
  if (options.head_norms == HeadNorms::together) {
    store.queries = rms_norm(block, "attn_q_norm", store.queries);
    store.keys = rms_norm(block, "attn_k_norm", store.keys);
  } else if (options.head_norms == HeadNorms::each) {
    store.query_norm = block.weight("attn_q_norm.weight", {heads.key_size});
    if (store.keys) store.key_norm = block.weight("attn_k_norm.weight", {heads.key_size});
    store.epsilon = rms_epsilon(block);
  }
  if (options.normalizes_values && store.values) store.values = head_norm(block, "", store.values, heads.key_count);
  return store;
}

bool slides(const Scope& block, size_t usual_period, bool first_goes_without) {
  constexpr std::string_view key = "attention.sliding_window_pattern";
  const Settings& settings = block.settings();
  const auto* listed = std::get_if<std::vector<bool>>(settings.find(key));
  if (listed == nullptr) {
    const size_t period = settings.count(key, {.fallback = usual_period, .least = 0});
    return slides_at_period(block.index() + (first_goes_without ? period - 1 : 0), period);
  }
  if (const size_t blocks = settings.count("block_count"); listed->size() != blocks) {
    fail("the setting {} should list {} blocks, but lists {}", settings.name(key), blocks, listed->size());
  }
  return (*listed)[block.index()];
}

}  // namespace

Value attention(const Scope& block, Value input, const AttentionOptions& options) {
  Recorder& recorder = block.recorder();
  const Heads heads = read_heads(block, options.window > 0);
  const bool has_keys = options.shared == nullptr || !options.shared->has_value();
  // Published files keep the weights that the layer had before it came to share.
  for (const char* unused : {"attn_k.", "attn_k_norm.", "attn_v."}) {
    if (!has_keys) block.pass_over(unused);
  }
  const Projected projected = project_heads(block, input, heads, options, has_keys);
  StoreKeys store = with_norms(block, projected, heads, options);
  store.angles = options.rope.angles;
  store.pairs = options.rope.pairs;
  store.stream = has_keys ? declare_stream(block, heads, options.window) : **options.shared;
  if (options.shared != nullptr) *options.shared = store.stream;

  const float scale = block.settings()
                          .find_positive("attention.scale")
                          .value_or(options.scale.value_or(1 / std::sqrt(static_cast<float>(heads.key_size))));
  Value queries = recorder.add(store);
  if (options.rope.query_scales) queries = multiply(block, queries, options.rope.query_scales);
  const bool looks_ahead = options.sees_whole_images && block.image_width() > 0;
  const Stream seen = looks_ahead ? recorder.seen_from(store.stream, "image_places") : store.stream;
  Value attended = block.wanted_rows(
      recorder.add(Attention{.queries = queries,
                             .scale = scale,
                             .cap = options.cap,
                             .sinks = options.has_sinks ? block.weight("attn_sinks.weight", {heads.count}) : nullptr,
                             .stream = seen}));
  if (projected.gates) attended = multiply(block, attended, block.wanted_rows(projected.gates));
  return project_back(block, "attn_output", attended, block.wanted_rows(options.residual));
}

size_t sliding_window(const Scope& block, size_t period, bool first_goes_without) {
  const size_t window = block.settings().count("attention.sliding_window", {.fallback = 0, .least = 0});
  return window > 0 && slides(block, period, first_goes_without) ? window : 0;
}

}  // namespace puna
