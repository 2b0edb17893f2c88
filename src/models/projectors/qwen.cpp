// Qwen2.5-VL, whose blocks mostly attend within windows, and Qwen3-VL and Qwen 3.5, which add learnt positions and may
// pass on the features of some earlier blocks too. An image keeps about its own size.

#include <algorithm>
#include <cmath>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "layers/vision.h"
#include "models/projector_family.h"

namespace puna::projectors {
namespace {

/// As in llama.cpp. The reference allows four times as many, whose attention takes sixteen times as long.
constexpr size_t usual_most_tokens = 4096;

VisionBlock block_form(const Scope& encoder) {
  const size_t heads = encoder.count("attention.head_count");
  const Stream stream = declare_patch_stream(encoder, heads, encoder.count("embedding_length") / heads);
  return {stream, grid_angles(encoder, patch_rows(encoder), patch_columns(encoder), stream.shape.key_size, 10000)};
}

Value join_patches(const Scope& scope, Value hidden, const ProjectorShape& shape) {
  return join(scope, gather_patches(scope, hidden, shape.patches.merged_side));
}

Value merge(const Scope& model, Value hidden, const ProjectorShape& shape, NormKind norm) {
  const Value tokens = join_patches(model, vision_norm(model, "v.post_ln", hidden, norm), shape);
  return project(model, "mm.2", project(model, "mm.0", tokens, Activation::gelu));
}

Value record_second(const Scope& model, const ProjectorShape& shape) {
  const Scope encoder = model.part("v.");
  Value hidden = embed_patches(encoder);
  VisionBlock form = block_form(encoder);
  form.norms = NormKind::root_mean_square;
  form.activation = Activation::silu;
  for (const Scope& block : encoder.blocks()) {
    form.is_within_windows = slides_at_period(block.index(), model.count("n_wa_pattern"));
    hidden = vision_block(block, hidden, form);
  }
  return merge(model, hidden, shape, form.norms);
}

Value record_third(const Scope& model, const ProjectorShape& shape) {
  const Scope encoder = model.part("v.");
  Value hidden = add_stretched_positions(encoder, embed_patches(encoder));
  const VisionBlock form = block_form(encoder);
  std::vector<Value> parts;
  for (const Scope& block : encoder.blocks()) {
    hidden = vision_block(block, hidden, form);
    const Scope merger = model.part(with_number("v.deepstack.#.", block.index()));
    if (!merger.has("fc1.weight")) continue;
    const Value tokens = vision_norm(merger, "norm", join_patches(model, hidden, shape), form.norms);
    parts.push_back(project(merger, "fc2", project(merger, "fc1", tokens, Activation::gelu)));
  }
  parts.insert(parts.begin(), merge(model, hidden, shape, form.norms));
  return join(model, parts);
}

void read_either(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape,
                 size_t usual_least_tokens) {
  shape.patches.merged_side = settings.count("spatial_merge_size", {.fallback = 2, .most = most_merged_side});
  const size_t side = shape.patches.side * shape.patches.merged_side;
  const size_t area = side * side;
  const size_t least = budget.least > 0 ? budget.least * area
                                        : settings.count("image_min_pixels", {.fallback = usual_least_tokens * area});
  const size_t usual = usual_most_tokens * area;
  const size_t most = budget.most > 0
                          ? budget.most * area
                          : std::max(least, std::min(settings.count("image_max_pixels", {.fallback = usual}), usual));
  shape.recipe = {.fit = Fit::range,
                  .filter = read_filter(settings, Filter::bicubic),
                  .token_side = side,
                  .least_area = std::min(least, most),
                  .most_area = most};
  shape.spelling = {.mark = "<|image_pad|>", .before_mark = "<|vision_start|>", .after_mark = "<|vision_end|>"};
}

void read_third(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape) {
  read_either(settings, budget, shape, 64);
}

void read_second(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape) {
  read_either(settings, budget, shape, 4);
  const size_t side = shape.recipe.token_side;
  shape.patches.window_side = settings.count("window_size", {.fallback = 112, .least = side}) / side;
}

void import_either(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"vision_config": {"num_heads": 16, "spatial_merge_size": 2},
                    "processor": {"image_mean": [0.48145466, 0.4578275, 0.40821073],
                                  "image_std": [0.26862954, 0.26130258, 0.27577711],
                                  "size": {"shortest_edge": 3136, "longest_edge": 1003520}}})");
  config.allow_only("vision_config.temporal_patch_size", {"2"});
  config.allow_only("vision_config.rope_parameters.rope_theta", {"10000"});
  import_vision_settings(folder, {{"hidden_size", "embedding_length"},
                                  {"intermediate_size", "feed_forward_length"},
                                  {"depth", "block_count"},
                                  {"num_heads", "attention.head_count"},
                                  {"spatial_merge_size", "spatial_merge_size"}});
  folder.set("vision.attention.layer_norm_epsilon", 1e-6F);
  folder.respell({{"processor.min_pixels", "processor.size.shortest_edge"},
                  {"processor.max_pixels", "processor.size.longest_edge"}});
  folder.copy_counts({{"processor.size.shortest_edge", "vision.image_min_pixels"},
                      {"processor.size.longest_edge", "vision.image_max_pixels"}});

  const size_t side = config.count("vision_config.patch_size");
  const size_t width = config.count("vision_config.hidden_size");
  const Tensor frames =
      reshape(folder.take("visual.patch_embed.proj.weight"), {width * image_channels * 2, side * side});
  for (const auto& [frame, name] : {std::pair(0, "v.patch_embd.weight"), std::pair(1, "v.patch_embd.weight.1")})
    folder.add(name,
               reshape(slice_groups(frames, width * image_channels, frame, 1), {width, image_channels, side, side}));
  folder.rename({{"visual.patch_embed.proj", "v.patch_embd"},
                 {"visual.blocks.#.norm1", "v.blk.#.ln1"},
                 {"visual.blocks.#.norm2", "v.blk.#.ln2"},
                 {"visual.blocks.#.attn.proj", "v.blk.#.attn_out"}});
}

Checkpoint import_second(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"vision_config": {"depth": 32, "intermediate_size": 3420, "patch_size": 14, "window_size": 112,
                                      "fullatt_block_indexes": [7, 15, 23, 31]}})");
  config.allow_only("vision_config.hidden_act", {"silu", "swish"});
  import_either(folder);
  folder.set("use_silu", true);
  folder.set_count("vision.image_size", 560);  // which only llama.cpp reads
  folder.copy_counts({{"vision_config.window_size", "vision.window_size"}});
  const size_t blocks = config.count("vision_config.depth", {.most = most_blocks});
  const auto whole = config.get("vision_config.fullatt_block_indexes", std::vector<int64_t>());
  const size_t period = whole.empty() ? blocks + 1 : static_cast<size_t>(whole[0]) + 1;
  folder.set_count("vision.n_wa_pattern", period);
  const size_t width = config.count("vision_config.hidden_size");
  for (size_t block = 0; block < blocks; ++block) {
    if (slides_at_period(block, period) == (std::ranges::count(whole, static_cast<int64_t>(block)) > 0))
      fail("the setting vision_config.fullatt_block_indexes should list evenly spaced blocks");
    for (const std::string ending : {".weight", ".bias"}) {
      const Tensor all = folder.take(with_number("visual.blocks.#.attn.qkv", block) + ending);
      for (size_t part = 0; part < 3; ++part)
        folder.add(fmt::format("v.blk.{}.attn_{}{}", block, "qkv"[part], ending), slice_rows(all, part * width, width));
    }
  }
  folder.rename({{"visual.blocks.#.mlp.gate_proj", "v.blk.#.ffn_gate"},
                 {"visual.blocks.#.mlp.up_proj", "v.blk.#.ffn_up"},
                 {"visual.blocks.#.mlp.down_proj", "v.blk.#.ffn_down"},
                 {"visual.merger.ln_q", "v.post_ln"},
                 {"visual.merger.mlp.0", "mm.0"},
                 {"visual.merger.mlp.2", "mm.2"}});
  return std::move(folder).finish_part({"visual."});
}

Checkpoint import_third(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"vision_config": {"depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "patch_size": 16,
                                      "num_position_embeddings": 2304, "deepstack_visual_indexes": [8, 16, 24]}})");
  config.allow_only("vision_config.hidden_act", {"gelu_pytorch_tanh", "gelu_new"});
  import_either(folder);
  folder.set("use_gelu", true);
  const auto table_side = static_cast<size_t>(std::sqrt(config.count("vision_config.num_position_embeddings")));
  folder.set_count("vision.image_size", table_side * config.count("vision_config.patch_size"));
  const auto listed = config.get("vision_config.deepstack_visual_indexes", std::vector<int64_t>());
  std::vector<bool> is_stacked(config.count("vision_config.depth", {.most = most_blocks}));
  for (size_t block = 0; block < is_stacked.size(); ++block) {
    const auto entry = std::ranges::find(listed, static_cast<int64_t>(block));
    const std::string from = with_number("visual.deepstack_merger_list.#.", entry - listed.begin());
    const std::string to = with_number("v.deepstack.#.", block);
    is_stacked[block] = entry != listed.end() && folder.has(from + "norm.weight");
    if (is_stacked[block])
      folder.rename(
          {{from + "norm", to + "norm"}, {from + "linear_fc1", to + "fc1"}, {from + "linear_fc2", to + "fc2"}});
  }
  folder.set("vision.is_deepstack_layers", is_stacked);
  folder.rename({{"visual.pos_embed", "v.position_embd"},
                 {"visual.blocks.#.attn.qkv", "v.blk.#.attn_qkv"},
                 {"visual.blocks.#.mlp.linear_fc1", "v.blk.#.ffn_up"},
                 {"visual.blocks.#.mlp.linear_fc2", "v.blk.#.ffn_down"},
                 {"visual.merger.norm", "v.post_ln"},
                 {"visual.merger.linear_fc1", "mm.0"},
                 {"visual.merger.linear_fc2", "mm.2"}});
  return std::move(folder).finish_part({"visual."});
}

}  // namespace

extern const ProjectorFamily qwen25{"qwen2.5vl_merger", {"qwen2_5_vl"}, import_second, read_second, record_second};
extern const ProjectorFamily qwen3{
    "qwen3vl_merger", {"qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe"}, import_third, read_third, record_third};

}  // namespace puna::projectors
