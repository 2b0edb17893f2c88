#include "layers/latent_attention.h"

#include <array>
#include <cmath>

#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {
namespace {

/// Of one head.
struct Sizes {
  size_t heads;
  size_t latent;
  size_t rotated;
  size_t plain;  // the rest of a query
  size_t value;
};

/// Files from before llama.cpp absorbed the matrices have the sizes under the usual keys.
Sizes read_sizes(const Scope& block) {
  const Settings& settings = block.settings();
  const size_t rotated = settings.count("rope.dimension_count", {.most = most_head_columns});
  const auto size = [&](const std::string& key, size_t least) {
    return settings.count(settings.find(key + "_mla") != nullptr ? key + "_mla" : key,
                          {.least = least, .most = most_head_columns});
  };
  return {.heads = block.count("attention.head_count"),
          .latent = settings.count("attention.kv_lora_rank", {.most = most_head_columns}),
          .rotated = rotated,
          .plain = size("attention.key_length", rotated + 1) - rotated,
          .value = size("attention.value_length", 1)};
}

/// From a query to the latent space, and from that to a value.
std::pair<Weight, Weight> load_absorbed(const Scope& block, const Sizes& sizes) {
  const auto [heads, latent, rotated, plain, value] = sizes;
  if (block.has("attn_k_b.weight") || !block.has("attn_kv_b.weight")) {
    block.pass_over("attn_kv_b.");
    return {load_heads(block, "attn_k_b.weight", heads, latent, plain),
            load_heads(block, "attn_v_b.weight", heads, value, latent)};
  }
  const Weight both = block.weight("attn_kv_b.weight", {heads * (plain + value), latent});
  Tensor keys = slice_each(reshape(*both, {heads, plain + value, latent}), 0, plain);
  // Blocks of quantized weights cannot be turned on their side.
  keys = transpose_each(keys.type->is_float() ? keys : cast(keys, types::f32));
  Tensor values = slice_each(reshape(*both, {heads, plain + value, latent}), plain, value);
  keys.multipliers = values.multipliers = std::vector(heads, both->multiplier(0));
  return {std::make_shared<const Tensor>(std::move(keys)), std::make_shared<const Tensor>(std::move(values))};
}

/// YaRN's magnitude is squared into the scale, and so applies to whole heads.
float read_scale(const Settings& settings, const Sizes& sizes) {
  const double strength = 10 * settings.find_positive("rope.scaling.yarn_log_multiplier").value_or(0);
  const double magnitude = yarn_magnitude(settings.find_positive("rope.scaling.factor").value_or(1), strength);
  return static_cast<float>(magnitude * magnitude / std::sqrt(sizes.plain + sizes.rotated));
}

/// GLM-5.2 is known by its context, and its first files do not list which blocks choose anew.
bool has_own_choice(const Scope& block) {
  const Settings& settings = block.settings();
  const size_t index = block.index();
  const auto listed = settings.get("attention.indexer.types", std::vector<bool>());
  if (index > 0 && index < listed.size()) return listed[index];
  return settings.count("context_length") < size_t{1} << 20 || index < 2 || index % 4 == 2;
}

Value latent_norm(const Scope& block, const std::string& name, Value input) {
  return block.recorder().add(
      Norm{.input = input,
           .weight = block.weight(name + ".weight", {input.width}),
           .epsilon = block.settings().positive("attention.latent_norm_epsilon", rms_epsilon(block))});
}

/// The published factors on the merits are positive, and change no choice.
void choose_keys(const Scope& block, Value input, Value narrow_queries, const Rope& rope, Indexer& indexer) {
  const size_t count = block.count("attention.indexer.top_k");
  // A head for drafts runs apart from the other blocks, so their choice is not there for it.
  const bool is_apart = indexer.chosen.stage != input.stage;
  if (is_apart) indexer.chosen = {};
  if (!(is_apart ? block.has("indexer.proj.weight") : has_own_choice(block)) || count >= block.context())
    return block.pass_over("indexer.");
  Recorder& recorder = block.recorder();
  const size_t heads = block.count("attention.indexer.head_count");
  const size_t size = block.count("attention.indexer.key_length", {.most = most_head_columns});
  const std::vector<Value> parts = recorder.add(Linear{input,
                                                       {load_projection(block, "indexer.attn_k", input.width, size),
                                                        load_projection(block, "indexer.proj", input.width, heads)}});
  const Stream stream = recorder.stream({.key_heads = 1, .key_size = size, .types = block.cache_types()});
  StoreKeys store{.queries = recorder.project(
                      narrow_queries, load_projection(block, "indexer.attn_q_b", narrow_queries.width, heads * size)),
                  .keys = recorder.add(Norm{.input = parts[0],
                                            .kind = NormKind::layer,
                                            .weight = block.weight("indexer.k_norm.weight", {size}),
                                            .bias = block.weight("indexer.k_norm.bias", {size}),
                                            .epsilon = indexer.epsilon}),
                  .angles = indexer.rotates_last ? Value() : rope.angles,
                  .pairs = indexer.pairs,
                  .stream = stream};
  if (indexer.rotates_last) {
    store.queries = recorder.add(Rotate{store.queries, rope.angles, heads});
    store.keys = recorder.add(Rotate{store.keys, rope.angles});
  }
  indexer.chosen = recorder.add(ChooseKeys{recorder.add(store), parts[1], count, stream});
}

}  // namespace

Value latent_attention(const Scope& block, Value input, const Rope& rope, Value residual, Indexer* indexer) {
  Recorder& recorder = block.recorder();
  const Sizes sizes = read_sizes(block);
  const auto [heads, latent, rotated, plain, value] = sizes;
  const auto load_queries = [&](const std::string& name, size_t width) {
    return load_fused_projections(block, name, width, std::array{sizes.plain, sizes.rotated}, sizes.heads);
  };
  const size_t query_rank =
      block.settings().count("attention.q_lora_rank", {.fallback = 0, .least = indexer != nullptr ? 1U : 0U});
  std::vector<Projection> first =
      load_fused_projections(block, "attn_kv_a_mqa", input.width, std::array{latent, rotated});
  std::ranges::copy(query_rank > 0 ? std::vector{load_projection(block, "attn_q_a", input.width, query_rank)}
                                   : load_queries("attn_q", input.width),
                    std::back_inserter(first));
  const std::vector<Value> projected = recorder.add(Linear{input, first});
  std::vector<Value> query_parts(projected.begin() + 2, projected.end());
  if (query_rank > 0) {
    const Value narrow_queries = latent_norm(block, "attn_q_a_norm", projected[2]);
    query_parts = recorder.add(Linear{narrow_queries, load_queries("attn_q_b", query_rank)});
    if (indexer != nullptr) choose_keys(block, input, narrow_queries, rope, *indexer);
  }

  const auto [to_latent, to_value] = load_absorbed(block, sizes);
  const Value absorbed = recorder.add(HeadLinear{query_parts[0], to_latent});
  const Value latents = latent_norm(block, "attn_kv_a_norm", projected[0]);
  const Stream stream = recorder.stream(
      {.key_heads = 1, .key_size = rotated + latent, .value_size = latent, .types = block.cache_types()});
  Value queries = recorder.add(
      StoreKeys{.queries = recorder.add(SelectColumns{{{query_parts[1], 0, rotated}, {absorbed, 0, latent}}, heads}),
                .keys = recorder.add(SelectColumns{{{projected[1], 0, rotated}, {latents, 0, latent}}}),
                .values = latents,
                .angles = rope.angles,
                .pairs = rope.pairs,
                .stream = stream});
  if (rope.query_scales) queries = multiply(block, queries, rope.query_scales);
  const Value attended =
      block.wanted_rows(recorder.add(Attention{.queries = queries,
                                               .scale = read_scale(block.settings(), sizes),
                                               .sinks = block.optional_weight("attn_sinks.weight", {heads}),
                                               .stream = stream,
                                               .chosen = indexer != nullptr ? indexer->chosen : Value()}));
  Value values = recorder.add(HeadLinear{attended, to_value});
  if (block.has("attn_gate.weight")) {
    const Projection gate = load_projection(block, "attn_gate", input.width, values.width, Activation::sigmoid);
    values = multiply(block, values, recorder.project(block.wanted_rows(input), gate));
  }
  return project_back(block, "attn_output", values, block.wanted_rows(residual));
}

}  // namespace puna
