// Qwen3-Next, and Qwen 3.5 and 3.6: a gated delta net in three blocks of every four, and gated attention in the others.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record_blocks(const Scope& model, bool is_tiled, RopeSections sections) {
  rotary_decoder(model, {.sections = sections}, [&](const Scope& block, const Rope& rope, Value hidden) {
    const Value normed = rms_norm(block, "attn_norm", hidden);
    hidden = block.has("ssm_out.weight")
                 ? delta_net(block, normed, hidden, is_tiled)
                 : attention(block, normed,
                             {.rope = rope, .head_norms = HeadNorms::each, .is_gated = true, .residual = hidden});
    return experts_or_dense(block, rms_norm(block, "post_attention_norm", hidden), {.residual = hidden});
  });
}

void record_next(const Scope& model) { record_blocks(model, false, RopeSections::none); }

void record(const Scope& model) { record_blocks(model, true, RopeSections::in_turn); }

void import_common(Import& folder, const std::vector<int64_t>& usual_sections) {
  const Settings& config = folder.config();
  folder.assume(
      R"({"partial_rotary_factor": 0.25, "head_dim": 256, "intermediate_size": 1, "linear_conv_kernel_dim": 4})");
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("output_gate_type", {"silu", "swish"});
  import_draft_head(folder);
  const std::vector<bool> attends = blocks_with(folder, "layers.#.self_attn.q_proj.weight", count_blocks(folder));
  folder.set_count("full_attention_interval",
                   static_cast<size_t>(std::find(attends.begin(), attends.end(), true) - attends.begin()) + 1);
  import_decoder(folder, {.second_norm = "post_attention_norm"});
  // The delta net's own norm, which comes later, is saved as it is.
  add_one(folder, {"norm.weight"});
  import_rope(folder, {.may_be_partial = true, .usual_sections = usual_sections});
  import_recurrence(folder, "layers.#.linear_attn");
  folder.copy_counts({{"linear_conv_kernel_dim", "ssm.conv_kernel"},
                      {"linear_key_head_dim", "ssm.state_size"},
                      {"linear_num_key_heads", "ssm.group_count"},
                      {"linear_num_value_heads", "ssm.time_step_rank"}});
  folder.set_count("ssm.inner_size", config.count("linear_num_value_heads") * config.count("linear_value_head_dim"));
}

void import_next(Import& folder) {
  import_common(folder, {});
  folder.rename(
      {{"layers.#.linear_attn.in_proj_qkvz", "blk.#.ssm_in"}, {"layers.#.linear_attn.in_proj_ba", "blk.#.ssm_ba"}});
  import_experts(folder);
}

/// A folder has the value heads of one key head together, and GGUF has them take the key heads in turn.
void tile_heads(Import& folder) {
  const Settings& config = folder.config();
  const size_t heads = config.count("linear_num_value_heads");
  const size_t key_heads = config.count("linear_num_key_heads");
  const size_t size = config.count("linear_value_head_dim");
  const auto tiled = [=](const Tensor& tensor, size_t first, size_t head_rows) {
    if (heads % key_heads != 0 || tensor.shape[0] <= first || (tensor.shape[0] - first) % (heads * head_rows) != 0)
      fail("tensor {} should hold {} heads for {} key heads, but has the shape {}", quote(tensor.name), heads,
           key_heads, format_shape(tensor.shape));
    return select_rows(tensor, tensor.shape[0], [=](size_t row) {
      const size_t head = row < first ? 0 : (row - first) / head_rows % heads;
      return row - head * head_rows + (head % key_heads * (heads / key_heads) + head / key_heads) * head_rows;
    });
  };
  const size_t first_value = 2 * key_heads * config.count("linear_key_head_dim");
  for (const auto* ending : {"attn_qkv.weight", "ssm_conv1d.weight"})
    folder.transform(ending, [&](const Tensor& tensor) { return tiled(tensor, first_value, size); });
  for (const auto* ending : {"ssm_alpha.weight", "ssm_beta.weight", "ssm_a", "ssm_dt.bias"})
    folder.transform(ending, [&](const Tensor& tensor) { return tiled(tensor, 0, 1); });
  folder.transform("attn_gate.weight", [&](const Tensor& tensor) { return tiled(tensor, 0, size); });
  folder.transform("ssm_out.weight", [&](const Tensor& tensor) {
    return reshape(tiled(reshape(tensor, {tensor.elements() / size, size}), 0, 1), tensor.shape);
  });
}

void import_dense(Import& folder) {
  import_common(folder, {11, 11, 10});
  folder.rename({{"visual", ""},
                 {"layers.#.linear_attn.in_proj_qkv", "blk.#.attn_qkv"},
                 {"layers.#.linear_attn.in_proj_z", "blk.#.attn_gate"},
                 {"layers.#.linear_attn.in_proj_a", "blk.#.ssm_alpha"},
                 {"layers.#.linear_attn.in_proj_b", "blk.#.ssm_beta"}});
  tile_heads(folder);
}

void import_with_experts(Import& folder) {
  import_dense(folder);
  import_experts(folder);
}

}  // namespace

extern const Architecture qwen3next{
    .name = "qwen3next", .model_types = {"qwen3_next"}, .import_folder = import_next, .record = record_next};
extern const Architecture qwen35{
    .name = "qwen35", .model_types = {"qwen3_5", "qwen3_5_text"}, .import_folder = import_dense, .record = record};
extern const Architecture qwen35moe{.name = "qwen35moe",
                                    .model_types = {"qwen3_5_moe", "qwen3_5_moe_text"},
                                    .import_folder = import_with_experts,
                                    .record = record};

}  // namespace puna::architectures
