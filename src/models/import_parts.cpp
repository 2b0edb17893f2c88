#include "models/import_parts.h"

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/attention.h"
#include "layers/heads.h"
#include "layers/rope.h"

namespace puna {
namespace {

size_t count_blocks(const Import& folder) { return folder.config().count("num_hidden_layers", {.most = most_blocks}); }

size_t original_context(const Import& folder, const Settings& rope) {
  constexpr std::string_view key = "original_max_position_embeddings";
  const size_t inner = rope.count(key, {.fallback = folder.settings().count("context_length")});
  return folder.config().count(key, {.fallback = inner});
}

/// GGUF has no setting for Llama 3's scaling. It stores what each frequency is divided by.
void import_llama3_scaling(Import& folder, const Settings& rope, double base) {
  const double factor = rope.positive("factor");
  const double few_turns = rope.positive("low_freq_factor");
  const double many_turns = rope.positive("high_freq_factor");
  if (many_turns < few_turns) {
    fail("the setting {} should be at least {}, but is {}", rope.name("high_freq_factor"), few_turns, many_turns);
  }
  const auto context = static_cast<double>(original_context(folder, rope));
  std::vector<float> divisors;
  for (const double frequency : rope_frequencies(read_heads(folder.settings()).key_size, base)) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = turns >= many_turns  ? 1
                        : turns <= few_turns ? 0
                                             : (turns - few_turns) / (many_turns - few_turns);
    divisors.push_back(static_cast<float>(1 / (kept + (1 - kept) / factor)));
  }
  folder.add("rope_freqs.weight", make_tensor("rope_freqs.weight", {divisors.size()}, divisors));
}

void import_yarn(Import& folder, const Settings& rope) {
  rope.allow_only("truncate", {"true"});
  const size_t context = original_context(folder, rope);
  const float factor = rope.positive(
      "factor", static_cast<float>(folder.settings().count("context_length")) / static_cast<float>(context));
  folder.set("rope.scaling.factor", factor);
  folder.set_count("rope.scaling.original_context_length", context);
  if (const auto turns = rope.find_positive("beta_fast")) folder.set("rope.scaling.yarn_beta_fast", *turns);
  if (const auto turns = rope.find_positive("beta_slow")) folder.set("rope.scaling.yarn_beta_slow", *turns);

  std::optional<double> magnitude = rope.find_positive("attention_factor");
  const auto strength = rope.find_positive("mscale");
  const auto common_strength = rope.find_positive("mscale_all_dim");
  if (!magnitude && strength && common_strength) {
    magnitude = yarn_magnitude(factor, *strength) / yarn_magnitude(factor, *common_strength);
  }
  // In transformers this replaces YaRN's own magnitude, and in GGUF it multiplies it.
  if (magnitude) folder.set("rope.scaling.attn_factor", static_cast<float>(*magnitude / yarn_magnitude(factor)));
}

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

/// Half of each expert's matrix in a tensor of [experts, 2 * rows, columns].
Tensor stacked_halves(const Tensor& both, size_t experts, size_t half) {
  if (both.shape.size() != 3 || both.shape[0] != experts || both.shape[1] % 2 != 0) {
    fail("tensor {} should hold two matrices for each of {} experts, but has the shape {}", quote(both.name), experts,
         format_shape(both.shape));
  }
  const size_t rows = both.shape[1] / 2;
  const Tensor flat = reshape(both, {both.rows(), both.columns()});
  std::vector<Tensor> parts;
  for (size_t expert = 0; expert < experts; ++expert)
    parts.push_back(slice_rows(flat, (2 * expert + half) * rows, rows));
  return stack(std::move(parts));
}

}  // namespace

void import_decoder(Import& folder) {
  const Settings& config = folder.config();
  folder.set_count("block_count", count_blocks(folder));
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
                 {"layers.#.post_attention_layernorm", "blk.#.ffn_norm"},
                 {"layers.#.mlp.gate_proj", "blk.#.ffn_gate"},
                 {"layers.#.mlp.up_proj", "blk.#.ffn_up"},
                 {"layers.#.mlp.down_proj", "blk.#.ffn_down"},
                 {"norm", "output_norm"},
                 {"lm_head", "output"}});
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

Settings rope_config(const Import& folder, std::string_view layer_type) {
  const Settings& config = folder.config();
  if (layer_type != "sliding_attention" && config.has_any("rope_scaling.")) return config.under("rope_scaling.");
  return config.under(layer_type.empty() ? "rope_parameters." : fmt::format("rope_parameters.{}.", layer_type));
}

void import_rope(Import& folder, std::string_view layer_type) {
  const Settings rope = rope_config(folder, layer_type);
  for (const Settings* level : {&folder.config(), &rope}) level->allow_only("partial_rotary_factor", {"1"});
  rope.allow_only("mrope_section", {});
  const float base = rope.positive("rope_theta", folder.config().positive("rope_theta", 10000));
  folder.set("rope.freq_base", base);

  const std::string_view key = rope.find("rope_type") != nullptr ? "rope_type" : "type";
  rope.allow_only(key, {"default", "linear", "llama3", "yarn"});
  const auto kind = rope.get<std::string>(key, "default");
  if (kind == "linear" || kind == "yarn") folder.set("rope.scaling.type", kind);
  if (kind == "linear") folder.set("rope.scaling.factor", rope.positive("factor"));
  if (kind == "llama3") import_llama3_scaling(folder, rope, base);
  if (kind == "yarn") import_yarn(folder, rope);
}

void import_window(Import& folder, const std::function<bool(size_t)>& slides) {
  const std::vector<bool> sliding = sliding_blocks(folder, slides);
  if (folder.config().find("sliding_window") == nullptr || std::ranges::count(sliding, true) == 0) return;
  folder.copy_counts({{"sliding_window", "attention.sliding_window"}});
  // A period where there is one, since llama.cpp reads a list for few architectures.
  const auto first_full = std::find(sliding.begin(), sliding.end(), false);
  const size_t period = first_full == sliding.end() ? 0 : static_cast<size_t>(first_full - sliding.begin()) + 1;
  bool is_periodic = true;
  for (size_t block = 0; block < sliding.size(); ++block)
    is_periodic &= sliding[block] == slides_at_period(block, period);
  folder.set("attention.sliding_window_pattern", is_periodic ? MetadataValue(static_cast<uint32_t>(period)) : sliding);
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

void import_experts(Import& folder, size_t experts) {
  folder.set_count("expert_count", experts);
  folder.rename(
      {{"layers.#.mlp.gate", "blk.#.ffn_gate_inp"}, {"layers.#.mlp.experts.down_proj", "blk.#.ffn_down_exps.weight"}});
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    const std::string from = fmt::format("layers.{}.mlp.experts.", block);
    const auto add = [&](std::string_view part, Tensor tensor) {
      folder.add(fmt::format("blk.{}.ffn_{}_exps.weight", block, part), std::move(tensor));
    };
    if (folder.has(from + "gate_up_proj")) {
      const Tensor both = folder.take(from + "gate_up_proj");
      add("gate", stacked_halves(both, experts, 0));
      add("up", stacked_halves(both, experts, 1));
    } else if (folder.has(from + "0.gate_proj.weight")) {
      for (const std::string_view part : {"gate", "up", "down"}) {
        std::vector<Tensor> parts;
        while (parts.size() < experts)
          parts.push_back(folder.take(fmt::format("{}{}.{}_proj.weight", from, parts.size(), part)));
        add(part, stack(std::move(parts)));
      }
    }
  }
}

}  // namespace puna
