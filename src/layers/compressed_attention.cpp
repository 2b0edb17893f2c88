#include "layers/compressed_attention.h"

#include <cmath>

#include "base/error.h"
#include "layers/arithmetic.h"
#include "layers/heads.h"
#include "layers/linear.h"
#include "layers/norm.h"
#include "layers/rope.h"

namespace puna {
namespace {

constexpr int64_t most_ratio = 1 << 16;

/// Tokens in a group, or 0 in a block without summaries.
size_t read_ratio(const Scope& block) {
  constexpr std::string_view key = "attention.compress_ratios";
  const auto ratios = block.settings().get(key, std::vector<int64_t>());
  const int64_t ratio = block.index() < ratios.size() ? ratios[block.index()] : -1;
  if (ratio < 0 || ratio > most_ratio)
    fail("the setting {} should list 0 to {} tokens for each block", block.settings().name(key), most_ratio);
  return static_cast<size_t>(ratio);
}

/// Blocks with summaries have a base of their own, and only they are scaled. YaRN's magnitude plays no part.
std::vector<double> read_frequencies(const Scope& block, size_t ratio) {
  const Settings& settings = block.settings();
  const std::vector<double> scaled =
      scaled_frequencies(block.part(), settings.positive("attention.compress_rope_freq_base"));
  return ratio > 0 ? scaled : rope_frequencies(2 * scaled.size(), settings.positive("rope.freq_base", 10000));
}

struct Layer {
  const Scope& block;
  Value input;
  size_t ratio;
  Value angles;
  Value group_angles;  // of the first token, for the last of a group

  /// Stores the summaries that the tensors `name`_* make.
  Stream summarize(const std::string& name, size_t size, bool has_values) const {
    Recorder& recorder = block.recorder();
    const bool overlaps = block.has("indexer.proj.weight");
    const size_t width = overlaps ? 2 * size : size;
    const std::vector<Value> parts = recorder.add(Linear{input,
                                                         {load_projection(block, name + "_kv", input.width, width),
                                                          load_projection(block, name + "_gate", input.width, width)}});
    const Value summary =
        recorder.add(Summarize{parts[0], parts[1], block.weight(name + "_ape.weight", {ratio, width}), overlaps});
    const Value key = recorder.add(Rotate{rms_norm(block, name + "_norm", summary), group_angles});
    const Stream stream = recorder.stream({.key_heads = 1,
                                           .key_size = size,
                                           .value_size = has_values ? size : 0,
                                           .types = block.cache_types(),
                                           .ratio = ratio});
    recorder.add(StoreKeys{.queries = key, .keys = key, .values = has_values ? key : Value(), .stream = stream});
    return stream;
  }

  /// Empty where every summary is taken.
  Value choose(Value narrow_queries) const {
    if (!block.has("indexer.proj.weight")) return {};
    const size_t count = block.count("attention.indexer.top_k");
    if (count >= block.context() / ratio) {
      block.pass_over("indexer");
      return {};
    }
    Recorder& recorder = block.recorder();
    const size_t heads = block.count("attention.indexer.head_count");
    const size_t size = block.count("attention.indexer.key_length", {.most = most_head_columns});
    const Value queries = recorder.project(
        narrow_queries, load_projection(block, "indexer.attn_q_b", narrow_queries.width, heads * size));
    return recorder.add(ChooseKeys{recorder.add(Rotate{queries, angles, heads}),
                                   recorder.project(input, load_projection(block, "indexer.proj", input.width, heads)),
                                   count, summarize("indexer_compressor", size, false)});
  }

  /// The window and the summaries share one softmax, so each result counts by its part of the total.
  Value attend_to_both(Attention window, Value narrow_queries) const {
    Recorder& recorder = block.recorder();
    const Attention far =
        recorder.add_with_totals({.queries = window.queries,
                                  .scale = window.scale,
                                  .sinks = std::move(window.sinks),
                                  .stream = summarize("attn_compressor", window.stream.shape.key_size, true),
                                  .chosen = choose(narrow_queries)});
    const Attention near =
        recorder.add_with_totals({.queries = window.queries, .scale = window.scale, .stream = window.stream});
    const Value shares = activate(block, subtract(block, far.log_totals, near.log_totals), Activation::sigmoid);
    return interpolate(block, near.output, far.output, shares);
  }
};

}  // namespace

Value compressed_attention(const Scope& block, Value input) {
  Recorder& recorder = block.recorder();
  const size_t heads = block.count("attention.head_count");
  const size_t size = read_key_size(block.settings());
  const size_t ratio = read_ratio(block);
  std::vector<double> frequencies = read_frequencies(block, ratio);
  const Layer layer{block, input, ratio, record_angles(block, frequencies),
                    ratio > 0 ? record_angles(block, frequencies, 1, ratio - 1) : Value()};

  const std::vector<Value> parts =
      recorder.add(Linear{input,
                          {load_projection(block, "attn_q_a", input.width, block.count("attention.q_lora_rank")),
                           load_projection(block, "attn_kv", input.width, size)}});
  const Value narrow_queries = rms_norm(block, "attn_q_a_norm", parts[0]);
  const Value queries =
      recorder.project(narrow_queries, load_projection(block, "attn_q_b", narrow_queries.width, heads * size));
  const Value key = recorder.add(Rotate{rms_norm(block, "attn_kv_a_norm", parts[1]), layer.angles});
  const Stream stream = declare_stream(block, {heads, 1, size, size}, block.count("attention.sliding_window"));
  const Attention window{.queries = recorder.add(StoreKeys{
                             .queries = recorder.add(Rotate{head_norm(block, "", queries, heads), layer.angles, heads}),
                             .keys = key,
                             .values = key,
                             .stream = stream}),
                         .scale = 1 / std::sqrt(static_cast<float>(size)),
                         .sinks = block.weight("attn_sinks.weight", {heads}),
                         .stream = stream};
  const Value attended = ratio > 0 ? layer.attend_to_both(window, narrow_queries) : recorder.add(window);

  // The values carry their rotation, so the result is turned back by the token's own.
  for (double& frequency : frequencies) frequency = -frequency;
  const Value result = block.wanted_rows(recorder.add(Rotate{attended, record_angles(block, frequencies), heads}));
  const size_t groups = block.count("attention.output_group_count", {.most = heads});
  const Weight narrowing = load_heads(block, "attn_output_a.weight", groups, block.count("attention.output_lora_rank"),
                                      result.width / groups);
  return project_back(block, "attn_output_b", recorder.add(HeadLinear{result, narrowing}), {});
}

}  // namespace puna
