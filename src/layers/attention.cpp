#include "layers/attention.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "layers/heads.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {
namespace {

/// Those of the queries, the keys and the values.
std::vector<Projection> load_projections(const Scope& block, const Heads& heads, size_t width) {
  const std::array widths = {heads.count * heads.key_size, heads.key_count * heads.key_size,
                             heads.key_count * heads.value_size};
  if (block.has("attn_qkv.weight")) return load_fused_projections(block, "attn_qkv", width, widths);
  return {load_projection(block, "attn_q", width, widths[0]), load_projection(block, "attn_k", width, widths[1]),
          load_projection(block, "attn_v", width, widths[2])};
}

bool slides(const Scope& block, size_t period) {
  constexpr std::string_view key = "attention.sliding_window_pattern";
  const Settings& settings = block.settings();
  const auto* listed = std::get_if<std::vector<bool>>(settings.find(key));
  if (listed == nullptr) return slides_at_period(block.index(), settings.count(key, {.fallback = period, .least = 0}));
  if (const size_t blocks = settings.count("block_count"); listed->size() != blocks) {
    fail("the setting {} should list {} blocks, but lists {}", settings.name(key), blocks, listed->size());
  }
  return (*listed)[block.index()];
}

}  // namespace

Value attention(const Scope& block, Value input, const AttentionOptions& options) {
  Recorder& recorder = block.recorder();
  const Heads heads = read_heads(block.settings());
  const std::vector<Value> projected =
      recorder.add(Linear{.input = input, .projections = load_projections(block, heads, input.width)});
  // A window that no sequence outgrows is no window, and without one a sequence can be cut back to any length.
  const Stream stream = recorder.stream({.key_heads = heads.key_count,
                                         .key_size = heads.key_size,
                                         .value_size = heads.value_size,
                                         .window = options.window < block.context() ? options.window : 0,
                                         .types = block.cache_types()});
  StoreKeys store{.queries = projected[0],
                  .keys = projected[1],
                  .values = projected[2],
                  .angles = options.rope.angles,
                  .pairs = options.rope.pairs,
                  .stream = stream};
  if (options.head_norms) {
    store.query_norm = block.weight("attn_q_norm.weight", {heads.key_size});
    store.key_norm = block.weight("attn_k_norm.weight", {heads.key_size});
    store.epsilon = rms_epsilon(block);
  }
  const float scale = block.settings()
                          .find_positive("attention.scale")
                          .value_or(options.scale.value_or(1 / std::sqrt(static_cast<float>(heads.key_size))));
  const Value queries = recorder.add(std::move(store));
  const Value attended =
      block.wanted_rows(recorder.add(Attention{.queries = queries, .scale = scale, .stream = stream}));
  return project_back(block, "attn_output", attended, block.wanted_rows(options.residual));
}

size_t sliding_window(const Scope& block, size_t period) {
  const size_t window = block.settings().count("attention.sliding_window", {.fallback = 0, .least = 0});
  return window > 0 && slides(block, period) ? window : 0;
}

}  // namespace puna
