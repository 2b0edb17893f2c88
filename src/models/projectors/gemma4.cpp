// Gemma 4: blocks like those of its language model, on an image that is scaled to fill a number of tokens. The small
// models hold the input and output of each projection within stored bounds.

#include <cmath>
#include <utility>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "layers/vision.h"
#include "models/projector_family.h"

namespace puna::projectors {
namespace {

constexpr NormKind rms = NormKind::root_mean_square;
constexpr size_t usual_tokens = 280;

/// Each half of a head is rotated as a head of its own. With its middle quarters exchanged, it is one head in halves.
Weight with_halves_joined(const Weight& weight, size_t head_size) {
  return part_of(weight, select_rows(*weight, weight->shape[0], [quarter = head_size / 4](size_t row) {
                   const size_t place = row / quarter % 4;
                   return place == 1 ? row + quarter : place == 2 ? row - quarter : row;
                 }));
}

Value project_bounded(const Scope& scope, const std::string& name, Value input, size_t width, size_t rotated_head = 0) {
  Projection projection{.weight = scope.weight(name + ".weight", {width, input.width})};
  if (rotated_head > 0) projection.weight = with_halves_joined(projection.weight, rotated_head);
  return project_within_bounds(scope, name, input, projection);
}

Value unscaled_norm(const Scope& scope, Value input, size_t groups) {
  return scope.recorder().add(Norm{.input = input,
                                   .weight = ones(scope, input.width),
                                   .epsilon = scope.settings().positive("attention.layer_norm_epsilon"),
                                   .groups = groups});
}

Value attend(const Scope& block, Value input, const Stream& stream, Value angles) {
  const size_t heads = stream.shape.key_heads;
  const size_t size = stream.shape.key_size;
  const auto norm = [&](const char* name) { return with_halves_joined(block.weight(name, {size}), size); };
  const Value queries = block.recorder().add(
      StoreKeys{.queries = project_bounded(block, "attn_q", input, heads * size, size),
                .keys = project_bounded(block, "attn_k", input, heads * size, size),
                .values = unscaled_norm(block, project_bounded(block, "attn_v", input, heads * size), heads),
                .query_norm = norm("attn_q_norm.weight"),
                .key_norm = norm("attn_k_norm.weight"),
                .epsilon = block.settings().positive("attention.layer_norm_epsilon"),
                .angles = angles,
                .pairs = RopePairs::halves,
                .stream = stream});
  return project_bounded(block, "attn_out", block.recorder().add(Attention{.queries = queries, .stream = stream}),
                         input.width);
}

Value feed(const Scope& block, Value input) {
  const size_t width = block.count("feed_forward_length");
  const Value gate = activate(block, project_bounded(block, "ffn_gate", input, width), Activation::gelu_tanh);
  const Value wide = multiply(block, gate, project_bounded(block, "ffn_up", input, width));
  return project_bounded(block, "ffn_down", wide, input.width);
}

Value add_positions(const Scope& encoder, Value hidden, size_t longest_side) {
  constexpr std::string_view name = "position_embd.weight";
  const size_t entries = encoder.peek(name).rows() / 2;
  const Tensor both = reshape(*encoder.weight(name, {2, entries, hidden.width}), {2 * entries, hidden.width});
  if (entries < longest_side) fail("tensor {} should have {} positions, but has {}", both.name, longest_side, entries);
  for (size_t first = 0; const Value& ids : {patch_columns(encoder), patch_rows(encoder)}) {
    const auto table = std::make_shared<const Tensor>(slice_rows(both, std::exchange(first, entries), longest_side));
    hidden = add(encoder, hidden, encoder.recorder().add(Embed{.ids = ids, .table = table}));
  }
  return hidden;
}

Value record(const Scope& model, const ProjectorShape& shape) {
  const Scope encoder = model.part("v.");
  const size_t side = shape.patches.merged_side;
  Value hidden = add_positions(encoder, embed_patches(encoder), shape.most_patches() / side);
  const size_t size = encoder.peek("blk.0.attn_q_norm.weight").elements();
  const Stream stream = declare_patch_stream(encoder, encoder.count("attention.head_count"), size);
  const Value angles = grid_angles(encoder, patch_columns(encoder), patch_rows(encoder), size, 100);
  for (const Scope& block : encoder.blocks()) {
    const Value attended = attend(block, vision_norm(block, "ln1", hidden, rms), stream, angles);
    hidden = vision_norm(block, "attn_post_norm", attended, rms, hidden);
    hidden = vision_norm(block, "ffn_post_norm", feed(block, vision_norm(block, "ln2", hidden, rms)), rms, hidden);
  }
  hidden =
      pool_patches(model, hidden, side, std::sqrt(static_cast<float>(hidden.width)) / static_cast<float>(side * side));
  if (const Weight bias = encoder.optional_weight("std_bias", {hidden.width})) {
    hidden = model.recorder().add(Combine{.left = hidden, .arithmetic = Arithmetic::subtract, .constant = bias});
    hidden = multiply(model, hidden, encoder.weight("std_scale", {hidden.width}));
  }
  return project_bounded(model, "mm.input_projection", unscaled_norm(model, hidden, 1),
                         model.peek("mm.input_projection.weight").rows());
}

void read_shape(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape) {
  PatchRules& patches = shape.patches;
  patches.merged_side = settings.count("projector.scale_factor", {.fallback = 3, .most = most_merged_side});
  // The encoder goes on to bring the processor's 0 to 1 to -1 to 1.
  for (size_t channel = 0; channel < image_channels; ++channel)
    patches.mean[channel] += patches.deviation[channel] /= 2;
  const size_t side = patches.side * patches.merged_side;
  const size_t own = settings.count("image_max_pixels", {.fallback = usual_tokens * side * side});
  shape.recipe = {.fit = Fit::fill,
                  .filter = read_filter(settings, Filter::bicubic),
                  .token_side = side,
                  .most_area = budget.most > 0 ? budget.most * side * side : std::max(own, budget.least * side * side)};
  shape.spelling = {.mark = "<|image|>", .opening = "<|image>", .closing = "<image|>"};
}

void import_projections(Import& folder, size_t block) {
  for (const auto& [from, to] : std::initializer_list<Rename>{{"self_attn.q_proj", "attn_q"},
                                                              {"self_attn.k_proj", "attn_k"},
                                                              {"self_attn.v_proj", "attn_v"},
                                                              {"self_attn.o_proj", "attn_out"},
                                                              {"mlp.gate_proj", "ffn_gate"},
                                                              {"mlp.up_proj", "ffn_up"},
                                                              {"mlp.down_proj", "ffn_down"}}) {
    const std::string stored = fmt::format("vision_tower.encoder.layers.{}.{}.", block, from);
    const std::string name = fmt::format("v.blk.{}.{}.", block, to);
    folder.add(name + "weight", folder.take(stored + "linear.weight"));
    for (const char* bound : {"input_min", "input_max", "output_min", "output_max"}) {
      if (folder.has(stored + bound)) folder.add(name + bound, reshape(folder.take(stored + bound), {1}));
    }
  }
}

Checkpoint import_folder(Import& folder) {
  folder.assume(R"({"vision_config": {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 16,
                                      "num_attention_heads": 12, "patch_size": 16, "pooling_kernel_size": 3},
                    "processor": {"do_normalize": false}})");
  const Settings vision = folder.config().under("vision_config.");
  vision.allow_only("hidden_activation", {"gelu_pytorch_tanh", "gelu_new"});
  vision.allow_only("rope_parameters.rope_theta", {"100"});
  import_vision_settings(folder, {{"hidden_size", "embedding_length"},
                                  {"intermediate_size", "feed_forward_length"},
                                  {"num_hidden_layers", "block_count"},
                                  {"num_attention_heads", "attention.head_count"},
                                  {"pooling_kernel_size", "projector.scale_factor"}});
  folder.set("use_gelu", true);
  folder.set("vision.attention.layer_norm_epsilon", vision.positive("rms_norm_eps", 1e-6F));
  folder.set_count("vision.image_size", 224);  // which only llama.cpp reads
  const size_t side = vision.count("patch_size");
  const size_t token_side = side * vision.count("pooling_kernel_size", {.most = most_merged_side});
  const size_t tokens = folder.config().count("processor.max_soft_tokens", {.fallback = usual_tokens, .most = 65536});
  folder.set_count("vision.image_max_pixels", tokens * token_side * token_side);

  const size_t width = vision.count("hidden_size");
  const Tensor pixels = reshape(folder.take("vision_tower.patch_embedder.input_proj.weight"), {width, side * side, 3});
  folder.add("v.patch_embd.weight", reshape(transpose_each(pixels), {width, image_channels, side, side}));
  for (size_t block = 0; block < vision.count("num_hidden_layers"); ++block) import_projections(folder, block);
  const std::string layer = "vision_tower.encoder.layers.#.";
  folder.rename({{"vision_tower.patch_embedder.position_embedding_table", "v.position_embd.weight"},
                 {"vision_tower.std_bias", "v.std_bias"},
                 {"vision_tower.std_scale", "v.std_scale"},
                 {"embed_vision.embedding_projection", "mm.input_projection"},
                 {layer + "input_layernorm", "v.blk.#.ln1"},
                 {layer + "self_attn.q_norm", "v.blk.#.attn_q_norm"},
                 {layer + "self_attn.k_norm", "v.blk.#.attn_k_norm"},
                 {layer + "post_attention_layernorm", "v.blk.#.attn_post_norm"},
                 {layer + "pre_feedforward_layernorm", "v.blk.#.ln2"},
                 {layer + "post_feedforward_layernorm", "v.blk.#.ffn_post_norm"}});
  return std::move(folder).finish_part({"vision_tower.", "embed_vision."});
}

}  // namespace

extern const ProjectorFamily gemma4{"gemma4v", {"gemma4"}, import_folder, read_shape, record};

}  // namespace puna::projectors
