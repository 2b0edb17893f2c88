#include "models/import_parts.h"

#include <algorithm>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/attention.h"
#include "models/import_rope.h"

namespace puna {
namespace {

std::vector<bool> sliding_blocks(const Import& folder, const std::function<bool(size_t)>& slides) {
  std::vector<bool> sliding(count_blocks(folder));
  const auto* types = folder.config().find_strings("layer_types");
  if (types != nullptr && types->size() != sliding.size()) {
    fail("the setting layer_types should list {} layers, but lists {}", sliding.size(), types->size());
  }
  for (size_t block = 0; block < sliding.size(); ++block) {
    sliding[block] = types != nullptr ? (*types)[block] == "sliding_attention" : slides(block);
    if (types != nullptr && !sliding[block] && (*types)[block] != "full_attention") {
      fail("the setting layer_types has {}, which is not supported", quote((*types)[block]));
    }
  }
  return sliding;
}

}  // namespace

size_t count_blocks(const Import& folder) { return folder.config().count("num_hidden_layers", {.most = most_blocks}); }

std::vector<bool> blocks_with(const Import& folder, std::string_view sign, size_t blocks) {
  std::vector<bool> found(blocks);
  for (size_t block = 0; block < blocks; ++block) found[block] = folder.has(sign, block);
  return found;
}

void import_decoder(Import& folder, const DecoderImport& options) {
  const Settings& config = folder.config();
  folder.set_count("block_count", options.blocks ? *options.blocks : count_blocks(folder));
  // Any heads that import_draft_head has not taken.
  folder.rename({{"mtp", ""}, {"mtp_layers", ""}});
  const size_t further = config.count("num_nextn_predict_layers", {.fallback = 0, .least = 0, .most = most_blocks});
  for (size_t index = 0; index < further; ++index)
    folder.rename({{with_number("layers.#", folder.settings().count("block_count") + index), ""}});
  folder.copy_counts({{"max_position_embeddings", "context_length"},
                      {"hidden_size", "embedding_length"},
                      {"intermediate_size", "feed_forward_length"},
                      {"num_attention_heads", "attention.head_count"}});
  const size_t heads = config.count("num_attention_heads");
  const size_t head_size =
      config.count("head_dim", {.fallback = config.count("hidden_size") / heads, .most = most_head_columns});
  folder.set_count("attention.head_count_kv", config.count("num_key_value_heads", {.fallback = heads}));
  for (const auto* key : {"attention.key_length", "attention.value_length", "rope.dimension_count"}) {
    folder.set_count(key, head_size);
  }
  folder.set("attention.layer_norm_rms_epsilon", config.positive("rms_norm_eps", 1e-6F));
  config.allow_only("is_causal", {"true"});
  folder.rename({{"embed_tokens", "token_embd"},
                 {"layers.#.input_layernorm", "blk.#.attn_norm"},
                 {"layers.#.self_attn.q_proj", "blk.#.attn_q"},
                 {"layers.#.self_attn.k_proj", "blk.#.attn_k"},
                 {"layers.#.self_attn.v_proj", "blk.#.attn_v"},
                 {"layers.#.self_attn.q_norm", "blk.#.attn_q_norm"},
                 {"layers.#.self_attn.k_norm", "blk.#.attn_k_norm"},
                 {"layers.#.self_attn.o_proj", "blk.#.attn_output"},
                 {"layers.#.self_attn.rotary_emb.inv_freq", ""},
                 {"layers.#.post_attention_layernorm", "blk.#." + options.second_norm},
                 {"layers.#.mlp.gate_proj", "blk.#.ffn_gate"},
                 {"layers.#.mlp.up_proj", "blk.#.ffn_up"},
                 {"layers.#.mlp.down_proj", "blk.#.ffn_down"},
                 {"norm", "output_norm"},
                 {"lm_head", "output"}});
}

void import_draft_head(Import& folder) {
  const size_t blocks = count_blocks(folder);
  const std::string layer = with_number("layers.#", blocks);
  if (folder.has("mtp.layers.0.input_layernorm.weight")) {
    folder.respell_tensors({{"mtp.layers.0", layer},
                            {"mtp.fc", layer + ".eh_proj"},
                            {"mtp.pre_fc_norm_embedding", layer + ".enorm"},
                            {"mtp.pre_fc_norm_hidden", layer + ".hnorm"},
                            {"mtp.norm", layer + ".shared_head.norm"}});
  }
  if (!folder.has(layer + ".eh_proj.weight")) return;
  folder.override_setting("num_hidden_layers", static_cast<int64_t>(blocks + 1));
  folder.set_count("nextn_predict_layers", 1);
  const std::string head = with_number("blk.#.nextn.", blocks);
  folder.rename({{layer + ".eh_proj", head + "eh_proj"},
                 {layer + ".enorm", head + "enorm"},
                 {layer + ".hnorm", head + "hnorm"},
                 {layer + ".shared_head.norm", head + "shared_head_norm"},
                 {layer + ".shared_head.head", ""},  // this and the next are copies of the model's own
                 {layer + ".embed_tokens", ""}});
}

void import_hyper_connections(Import& folder, bool bounds_shared_experts) {
  const Settings& config = folder.config();
  folder.assume(R"({"hc_mult": 4, "hc_eps": 1e-6, "swiglu_limit": 10, "n_shared_experts": 1})");
  config.allow_only("swiglu_limit", {"10"});
  folder.copy_counts({{"hc_mult", "hyper_connection.count"}});
  folder.set("hyper_connection.epsilon", config.positive("hc_eps"));
  folder.set("swiglu_clamp_exp", silu_bound);
  folder.set("swiglu_clamp_shexp", bounds_shared_experts ? silu_bound : 0.0F);
}

void import_sandwich_norms(Import& folder) {
  folder.rename({{"layers.#.post_attention_layernorm", "blk.#.post_attention_norm"},
                 {"layers.#.pre_feedforward_layernorm", "blk.#.ffn_norm"},
                 {"layers.#.post_feedforward_layernorm", "blk.#.post_ffw_norm"}});
}

void add_one(Import& folder, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings)
    folder.transform(ending, [](const Tensor& tensor) { return map_values(tensor, [](float x) { return x + 1; }); });
}

void copy_if_set(Import& folder, std::initializer_list<Rename> keys) {
  for (const auto& [from, to] : keys) {
    if (const auto value = folder.config().find_positive(from)) folder.set(to, *value);
  }
}

void import_encoder(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("is_decoder", {"false"});
  folder.set("attention.causal", false);
  folder.set_general("tokenizer.ggml.token_type_count",
                     static_cast<uint32_t>(config.count("type_vocab_size", {.fallback = 2, .least = 0})));
  if (read_pooling(folder.settings()) == Pooling::none) folder.set_pooling(Pooling::mean);
  folder.rename({{"embeddings.word_embeddings", "token_embd"},
                 {"embeddings.token_type_embeddings", "token_types"},
                 {"embeddings.position_ids", ""},
                 {"embeddings.token_type_ids", ""},
                 {"cls.predictions", ""},  // this and the next two are heads for training
                 {"cls.seq_relationship", ""},
                 {"lm_head", ""}});
}

std::vector<bool> import_window(Import& folder, const std::function<bool(size_t)>& slides) {
  std::vector<bool> sliding = sliding_blocks(folder, slides);
  if (folder.config().find("sliding_window") == nullptr) sliding.assign(sliding.size(), false);
  if (std::ranges::count(sliding, true) == 0) return sliding;
  folder.copy_counts({{"sliding_window", "attention.sliding_window"}});
  // A period where there is one, since llama.cpp reads a list for few architectures.
  const auto first_full = std::find(sliding.begin(), sliding.end(), false);
  const size_t period = first_full == sliding.end() ? 0 : static_cast<size_t>(first_full - sliding.begin()) + 1;
  bool is_periodic = true;
  for (size_t block = 0; block < sliding.size(); ++block)
    is_periodic &= sliding[block] == slides_at_period(block, period);
  folder.set("attention.sliding_window_pattern", is_periodic ? MetadataValue(static_cast<uint32_t>(period)) : sliding);
  return sliding;
}

void import_qwen(Import& folder, std::optional<size_t> first_sliding_block) {
  const Settings& config = folder.config();
  folder.assume(R"({"max_position_embeddings": 32768, "max_window_layers": 28})");
  config.allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_rope(folder);
  if (!config.get("use_sliding_window", false)) return;
  const size_t first = first_sliding_block.value_or(config.count("max_window_layers", {.least = 0}));
  import_window(folder, [&](size_t block) { return block >= first; });
}

}  // namespace puna
