// DeepSeek V4: hyper-connections around compressed attention and experts. In the first blocks, a table chooses the
// experts.

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

Value record_block(const Scope& block, Value residuals) {
  residuals = hyper_connected(block, "hc_attn", residuals, [&](Value input) {
    return compressed_attention(block, rms_norm(block, "attn_norm", input));
  });
  return hyper_connected(block, "hc_ffn", residuals, [&](Value input) {
    return mixture_of_experts(block, rms_norm(block, "ffn_norm", input), {}, {RouteScores::root_of_softplus});
  });
}

void record(const Scope& model) {
  const std::optional<Scope> head = model.head_block();
  const std::vector<Scope> blocks = model.blocks();
  Value residuals = spread_residuals(model, embed_tokens(model));
  for (const Scope& block : blocks) residuals = record_block(head ? block.with_all_rows() : block, residuals);
  output_logits(model, rms_norm(model, "output_norm", gather_residuals(model, blocks.back().wanted_rows(residuals))));
  if (!head) return;
  residuals = record_block(*head, start_head(model, *head, residuals));
  const Value gathered = gather_residuals(head->has("output_hc_fn.weight") ? *head : model, residuals);
  finish_head(model, *head, gathered, "output_norm", residuals);
}

/// A folder has two projections, whose results are added. GGUF has them side by side.
void import_head(Import& folder) {
  if (!folder.has("mtp.0.e_proj.weight")) return;
  const std::string layer = with_number("layers.#", count_blocks(folder));
  const Tensor of_hidden = folder.take("mtp.0.h_proj.weight");
  folder.rename({{"mtp.0.emb", ""}, {"mtp.0.head", ""}});  // copies of the model's own
  folder.respell_tensors(
      {{"mtp.0.e_proj", layer + ".eh_proj"}, {"mtp.0.norm", layer + ".shared_head.norm"}, {"mtp.0", layer}});
  import_draft_head(folder);
  folder.transform("nextn.eh_proj.weight", [&](const Tensor& of_token) { return side_by_side(of_token, of_hidden); });
}

void import_attention(Import& folder) {
  folder.copy_counts({{"q_lora_rank", "attention.q_lora_rank"},
                      {"sliding_window", "attention.sliding_window"},
                      {"o_groups", "attention.output_group_count"},
                      {"o_lora_rank", "attention.output_lora_rank"},
                      {"index_n_heads", "attention.indexer.head_count"},
                      {"index_head_dim", "attention.indexer.key_length"},
                      {"index_topk", "attention.indexer.top_k"}});
  // The settings spell the ratios in three ways, and the biases have a row for each token of a group.
  folder.set_by_block("attention.compress_ratios", [&](size_t block) {
    const std::string bias = with_number("layers.#.attn.compressor.ape", block);
    return folder.has(bias) ? folder.peek(bias).rows() : 0;
  });
  for (const auto& [from, to] :
       {std::pair<std::string, std::string>{"layers.#.attn.compressor.", "blk.#.attn_compressor_"},
        {"layers.#.attn.indexer.compressor.", "blk.#.indexer_compressor_"}}) {
    folder.rename({{from + "wkv", to + "kv"},
                   {from + "wgate", to + "gate"},
                   {from + "ape", to + "ape.weight"},
                   {from + "norm", to + "norm"}});
  }
  folder.rename({{"layers.#.attn.wq_a", "blk.#.attn_q_a"},
                 {"layers.#.attn.q_norm", "blk.#.attn_q_a_norm"},
                 {"layers.#.attn.wq_b", "blk.#.attn_q_b"},
                 {"layers.#.attn.wkv", "blk.#.attn_kv"},
                 {"layers.#.attn.kv_norm", "blk.#.attn_kv_a_norm"},
                 {"layers.#.attn.norm", "blk.#.attn_kv_a_norm"},
                 {"layers.#.attn.wo_a", "blk.#.attn_output_a"},
                 {"layers.#.attn.wo_b", "blk.#.attn_output_b"},
                 {"layers.#.attn.attn_sink", "blk.#.attn_sinks.weight"},
                 {"layers.#.attn.indexer.wq_b", "blk.#.indexer.attn_q_b"},
                 {"layers.#.attn.indexer.weights_proj", "blk.#.indexer.proj"}});
}

/// Only the blocks with summaries are scaled, and they have a base of their own.
void import_both_ropes(Import& folder) {
  const Settings& config = folder.config();
  const Settings scaled = rope_config(folder, "compress");
  const Settings plain = config.under("rope_parameters.main.");
  scaled.allow_only("attention_factor", {"1"});
  plain.allow_only("rope_type", {"default"});
  import_rope(folder, {.layer_type = "compress", .may_be_partial = true});
  if (config.find("qk_rope_head_dim") != nullptr) folder.copy_counts({{"qk_rope_head_dim", "rope.dimension_count"}});
  folder.set("rope.freq_base", plain.positive("rope_theta", config.positive("rope_theta", 10000)));
  folder.set("attention.compress_rope_freq_base",
             config.positive("rope_parameters.compress.rope_theta", config.positive("compress_rope_theta", 160000)));
}

void import_expert_tables(Import& folder) {
  size_t block = 0;
  for (; folder.has("layers.#.ffn.gate.tid2eid", block); ++block) {
    const Tensor table = folder.take(with_number("layers.#.ffn.gate.tid2eid", block));
    std::vector<int32_t> experts;
    for (const int64_t expert : table.to_integers())
      experts.push_back(static_cast<int32_t>(std::clamp<int64_t>(expert, -1, INT32_MAX)));
    const std::span<const std::byte> bytes = std::as_bytes(std::span(experts));
    folder.add(with_number("blk.#.ffn_gate_tid2eid.weight", block),
               make_tensor(table.name, *find_tensor_type("I32"), table.shape, {bytes.begin(), bytes.end()}));
  }
  folder.set_count("hash_layer_count", block);
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(
      R"({"hc_sinkhorn_iters": 20, "routed_scaling_factor": 1.5, "num_key_value_heads": 1, "partial_rotary_factor": 0.125})");
  folder.respell({{"moe_intermediate_size", "intermediate_size"}});
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("scoring_func", {"sqrtsoftplus"});
  config.allow_only("norm_topk_prob", {"true"});
  import_head(folder);
  import_decoder(folder);
  import_attention(folder);
  import_both_ropes(folder);
  import_hyper_connections(folder, true);
  folder.copy_counts({{"hc_sinkhorn_iters", "hyper_connection.sinkhorn_iterations"}});
  for (const std::string part : {"fn", "base", "scale"}) {
    folder.rename({{"hc_head_" + part, "output_hc_" + part + ".weight"},
                   {"hc_head.hc_" + part, "output_hc_" + part + ".weight"},
                   {"layers.#.hc_head_" + part, "blk.#.output_hc_" + part + ".weight"},
                   {"layers.#.hc_attn_" + part, "blk.#.hc_attn_" + part + ".weight"},
                   {"layers.#.hc_ffn_" + part, "blk.#.hc_ffn_" + part + ".weight"}});
  }
  import_expert_tables(folder);
  folder.rename({{"embed", "token_embd"},
                 {"head", "output"},
                 {"layers.#.attn_norm", "blk.#.attn_norm"},
                 {"layers.#.ffn_norm", "blk.#.ffn_norm"},
                 {"layers.#.ffn.gate.bias", "blk.#.exp_probs_b.bias"},
                 {"layers.#.ffn.shared_experts.w1", "blk.#.ffn_gate_shexp"},
                 {"layers.#.ffn.shared_experts.w3", "blk.#.ffn_up_shexp"},
                 {"layers.#.ffn.shared_experts.w2", "blk.#.ffn_down_shexp"}});
  import_experts(folder, {"layers.#.ffn", mixtral_names.parts});
  folder.set_count("expert_gating_func", 4);
}

}  // namespace

extern const Architecture deepseek4{
    .name = "deepseek4", .model_types = {"deepseek_v4"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
