// SmolVLM (Idefics 3) and Gemma 3: SigLIP on tiles of one size. The first puts a token's patches side by side, and the
// second takes their mean.

#include <cmath>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "layers/vision.h"
#include "models/import_parts.h"
#include "models/projector_family.h"

namespace puna::projectors {
namespace {

Value encode(const Scope& model) {
  const Scope encoder = model.part("v.");
  Value hidden = add_stretched_positions(encoder, embed_patches(encoder));
  const size_t heads = encoder.count("attention.head_count");
  const VisionBlock form{declare_patch_stream(encoder, heads, hidden.width / heads)};
  for (const Scope& block : encoder.blocks()) hidden = vision_block(block, hidden, form);
  return vision_norm(encoder, "post_ln", hidden, NormKind::layer);
}

Value record_idefics(const Scope& model, const ProjectorShape& shape) {
  return project(model, "mm.model.fc", join(model, gather_patches(model, encode(model), shape.patches.merged_side)));
}

Value record_gemma(const Scope& model, const ProjectorShape& shape) {
  const size_t side = shape.patches.merged_side;
  const Value pooled = pool_patches(model, encode(model), side, 1 / static_cast<float>(side * side));
  constexpr std::string_view name = "mm.input_projection.weight";
  const Weight stored = model.weight(name, {pooled.width, model.peek(name).columns()});
  return model.recorder().project(vision_norm(model, "mm.soft_emb_norm", pooled, NormKind::root_mean_square),
                                  {.weight = part_of(stored, transpose(*stored))});
}

void read_tiles(const Settings& settings, ProjectorShape& shape, Filter usual_filter) {
  shape.patches.merged_side = settings.count("projector.scale_factor", {.fallback = 4, .most = most_merged_side});
  shape.recipe = {.filter = read_filter(settings, usual_filter),
                  .token_side = shape.patches.side * shape.patches.merged_side,
                  .tile_side = settings.count("image_size", {.most = most_image_side})};
}

void read_gemma(const Settings& settings, const ImageBudget& /*budget*/, ProjectorShape& shape) {
  read_tiles(settings, shape, Filter::bilinear);
  shape.spelling = {.mark = "<start_of_image>", .opening = "\n\n<start_of_image>", .closing = "<end_of_image>\n\n"};
}

void read_idefics(const Settings& settings, const ImageBudget& budget, ProjectorShape& shape) {
  read_tiles(settings, shape, Filter::lanczos);
  ImageRecipe& recipe = shape.recipe;
  recipe.fit = settings.get("cuts_tiles", true) ? Fit::tiles : Fit::square;
  recipe.longest_side =
      settings.count("preproc_image_size", {.fallback = 4 * recipe.tile_side, .most = most_image_side});
  if (budget.most > 0 && recipe.most_piece_tokens() > 0) {
    const size_t tiles = std::max<size_t>(budget.most / recipe.most_piece_tokens(), 2) - 1;
    recipe.longest_side = std::min(recipe.longest_side, static_cast<size_t>(std::sqrt(tiles)) * recipe.tile_side);
  }
  shape.spelling = {.mark = "<image>",
                    .opening = "<fake_token_around_image><global-img>",
                    .closing = "<fake_token_around_image>",
                    .tile_opening = "<fake_token_around_image><row_{}_col_{}>"};
}

void import_siglip(Import& folder, const std::string& start) {
  folder.assume(R"({"vision_config": {"intermediate_size": 3072, "num_hidden_layers": 12, "image_size": 224},
                    "processor": {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}})");
  const Settings vision = folder.config().under("vision_config.");
  vision.allow_only("hidden_act", {"gelu_pytorch_tanh", "gelu_new"});
  folder.set("use_gelu", true);
  folder.set("vision.attention.layer_norm_epsilon", vision.positive("layer_norm_eps", 1e-6F));
  import_vision_settings(folder, {{"hidden_size", "embedding_length"},
                                  {"intermediate_size", "feed_forward_length"},
                                  {"num_hidden_layers", "block_count"},
                                  {"num_attention_heads", "attention.head_count"},
                                  {"image_size", "image_size"}});
  const std::string layer = start + ".encoder.layers.#.";
  folder.rename({{start + ".embeddings.patch_embedding", "v.patch_embd"},
                 {start + ".embeddings.position_embedding", "v.position_embd"},
                 {start + ".post_layernorm", "v.post_ln"},
                 {layer + "layer_norm1", "v.blk.#.ln1"},
                 {layer + "layer_norm2", "v.blk.#.ln2"},
                 {layer + "self_attn.q_proj", "v.blk.#.attn_q"},
                 {layer + "self_attn.k_proj", "v.blk.#.attn_k"},
                 {layer + "self_attn.v_proj", "v.blk.#.attn_v"},
                 {layer + "self_attn.out_proj", "v.blk.#.attn_out"},
                 {layer + "mlp.fc1", "v.blk.#.ffn_up"},
                 {layer + "mlp.fc2", "v.blk.#.ffn_down"}});
}

Checkpoint import_idefics(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"vision_config": {"hidden_size": 1152, "num_attention_heads": 16, "patch_size": 32},
                    "scale_factor": 2, "processor": {"size": {"longest_edge": 1456}}})");
  import_siglip(folder, "vision_model");
  config.allow_only("processor.max_image_size.longest_edge",
                    {std::to_string(config.count("vision_config.image_size"))});
  folder.copy_counts({{"scale_factor", "vision.projector.scale_factor"},
                      {"processor.size.longest_edge", "vision.preproc_image_size"}});
  folder.set("vision.cuts_tiles", config.get("processor.do_image_splitting", true));
  folder.rename({{"connector.modality_projection.proj", "mm.model.fc"}});
  return std::move(folder).finish_part({"vision_model.", "connector."});
}

Checkpoint import_gemma(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"vision_config": {"hidden_size": 768, "num_attention_heads": 12, "patch_size": 16},
                    "mm_tokens_per_image": 256, "hidden_size": 2304})");
  config.allow_only("processor.do_pan_and_scan", {"false"});
  folder.respell_tensors({{"vision_tower.vision_model", "vision_tower"}});
  import_siglip(folder, "vision_tower");
  const size_t patches = config.count("vision_config.image_size") / config.count("vision_config.patch_size");
  folder.set_count("vision.projector.scale_factor",
                   patches / static_cast<size_t>(std::sqrt(config.count("mm_tokens_per_image"))));
  folder.rename({{"vision_tower.head", ""},
                 {"multi_modal_projector.mm_input_projection_weight", "mm.input_projection.weight"},
                 {"multi_modal_projector.mm_soft_emb_norm", "mm.soft_emb_norm"}});
  add_one(folder, {"soft_emb_norm.weight"});
  return std::move(folder).finish_part({"vision_tower.", "multi_modal_projector."});
}

}  // namespace

extern const ProjectorFamily idefics3{
    "idefics3", {"idefics3", "smolvlm"}, import_idefics, read_idefics, record_idefics};
extern const ProjectorFamily gemma3{"gemma3", {"gemma3"}, import_gemma, read_gemma, record_gemma};

}  // namespace puna::projectors
