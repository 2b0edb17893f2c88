// RWKV 6 and 7: a matrix of state for each head, in place of attention.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

template <bool is_seventh>
void record(const Scope& model) {
  // Files that halve the residual now and then have later blocks' weights halved to match.
  const size_t halving_period = model.settings().count("rescale_every_n_layers", {.fallback = 0, .least = 0});
  Value hidden = layer_norm(model, "token_embd_norm", embed_tokens(model));
  Value first_values;
  for (const Scope& block : model.blocks()) {
    const Value normed = layer_norm(block, "attn_norm", hidden);
    hidden =
        is_seventh ? erasing_time_mix(block, normed, hidden, first_values) : shifting_time_mix(block, normed, hidden);
    hidden = channel_mix(block, layer_norm(block, "attn_norm_2", hidden), hidden);
    if (halving_period > 0 && (block.index() + 1) % halving_period == 0) hidden = multiply(block, hidden, 0.5F);
  }
  output_logits(model, layer_norm(model, "output_norm", hidden));
}

/// `shares` is such as "layers.#.attn.x_", and has a tensor for each of the letters.
void import_common(Import& folder, size_t head_size, float epsilon, const std::string& shares,
                   std::string_view letters) {
  folder.set_count("block_count", count_blocks(folder));
  folder.copy_counts({{"hidden_size", "embedding_length"}});
  folder.set_count("wkv.head_size", head_size);
  folder.set("attention.layer_norm_epsilon", epsilon);
  // The model has neither of these, but llama.cpp reads them.
  folder.set_count("context_length", size_t{1} << 20);
  folder.set_count("attention.head_count", 0);
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    std::vector<Tensor> parts;
    for (const char letter : letters) parts.push_back(folder.take(with_number(shares, block) + letter));
    folder.add(with_number("blk.#.time_mix_lerp_fused.weight", block), stack(std::move(parts)));
  }
}

void import_sixth(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("head_size_divisor", {"8"});
  import_common(folder, config.count("head_size", {.fallback = 64}), config.positive("layer_norm_epsilon", 1e-5F),
                "blocks.#.attention.time_maa_", "wkvrg");
  folder.set_count("feed_forward_length", folder.peek("blocks.0.feed_forward.key.weight").rows());
  folder.set_count("time_mix_extra_dim", folder.peek("blocks.0.attention.time_maa_w1").columns() / 5);
  folder.set_count("time_decay_extra_dim", folder.peek("blocks.0.attention.time_decay_w1").columns());
  const std::string from = "blocks.#.attention.";
  const std::string to = "blk.#.time_mix_";
  for (const char* same : {"receptance", "key", "value", "gate", "output"})
    folder.rename({{from + same, to + same},
                   {std::string("blocks.#.feed_forward.") + same, std::string("blk.#.channel_mix_") + same}});
  folder.rename({{"embeddings", "token_embd"},
                 {"blocks.0.pre_ln", "token_embd_norm"},
                 {"ln_out", "output_norm"},
                 {"head", "output"},
                 {"blocks.#.ln1", "blk.#.attn_norm"},
                 {"blocks.#.ln2", "blk.#.attn_norm_2"},
                 {from + "ln_x", to + "ln"},
                 {from + "time_maa_x", to + "lerp_x.weight"},
                 {from + "time_maa_w1", to + "w1.weight"},
                 {from + "time_maa_w2", to + "w2.weight"},
                 {from + "time_decay", to + "decay.weight"},
                 {from + "time_decay_w1", to + "decay_w1.weight"},
                 {from + "time_decay_w2", to + "decay_w2.weight"},
                 {from + "time_faaaa", to + "first.weight"},
                 {"blocks.#.feed_forward.time_maa_k", "blk.#.channel_mix_lerp_k.weight"},
                 {"blocks.#.feed_forward.time_maa_r", "blk.#.channel_mix_lerp_r.weight"}});
  for (const char* ending : {"_w1.weight", "decay_w2.weight"}) folder.transform(ending, transpose);
  folder.transform("time_mix_w2.weight", transpose_each);
}

void import_seventh(Import& folder) {
  const Settings& config = folder.config();
  config.allow_only("hidden_act", {"sqrelu"});
  config.allow_only("norm_first", {"true"});
  const size_t head_size = config.count("head_dim", {.fallback = 64});
  const float epsilon = config.positive("norm_eps", 1e-5F);
  if (std::abs(epsilon * static_cast<float>(head_size) / rwkv_head_epsilon - 1) > 1e-3F)
    fail("the setting norm_eps times head_dim is not supported unless it is {}", rwkv_head_epsilon);
  import_common(folder, head_size, epsilon, "layers.#.attn.x_", "rwkvag");
  folder.set_count("feed_forward_length", folder.peek("layers.0.ffn.key.weight").rows());
  const std::string from = "layers.#.attn.";
  const std::string to = "blk.#.time_mix_";
  for (const auto& [letter, key] : {Rename{"v", "value_residual_mix"}, {"w", "decay"}, {"a", "iclr"}, {"g", "gate"}}) {
    const std::string lora = fmt::format("{}{}_lora.lora.", from, letter);
    const std::string name = to + std::string(letter);
    folder.set_count(fmt::format("attention.{}_lora_rank", key),
                     folder.peek(with_number(lora + "0.weight", count_blocks(folder) - 1)).rows());
    for (const auto& [part, number] : {Rename{"0.weight", "1"}, {"2.weight", "2"}, {"2.bias", "0"}}) {
      const std::string source = lora + std::string(part);
      const std::string target = fmt::format("{}{}.weight", name, number);
      // llama.cpp asks for those of the values in the first block too, in the shapes of the rates'.
      if (letter == "v")
        folder.add(with_number(target, 0), folder.peek(fmt::format("layers.0.attn.a_lora.lora.{}", part)));
      folder.rename({{source, target}});
    }
  }
  folder.rename({{"embeddings", "token_embd"},
                 {"layers.0.pre_norm", "token_embd_norm"},
                 {"norm", "output_norm"},
                 {"lm_head", "output"},
                 {"layers.#.attn_norm", "blk.#.attn_norm"},
                 {"layers.#.ffn_norm", "blk.#.attn_norm_2"},
                 {from + "g_norm", to + "ln"},
                 {from + "r_proj", to + "receptance"},
                 {from + "k_proj", to + "key"},
                 {from + "v_proj", to + "value"},
                 {from + "o_proj", to + "output"},
                 {from + "k_k", to + "k_k.weight"},
                 {from + "k_a", to + "k_a.weight"},
                 {from + "r_k", to + "r_k.weight"},
                 {"layers.#.ffn.x_k", "blk.#.channel_mix_lerp_k.weight"},
                 {"layers.#.ffn.key", "blk.#.channel_mix_key"},
                 {"layers.#.ffn.value", "blk.#.channel_mix_value"}});
  folder.transform("time_mix_r_k.weight", [](const Tensor& tensor) { return reshape(tensor, {tensor.elements()}); });
}

}  // namespace

extern const Architecture rwkv6{
    .name = "rwkv6", .model_types = {"rwkv6"}, .import_folder = import_sixth, .record = record<false>};
extern const Architecture rwkv7{
    .name = "rwkv7", .model_types = {"rwkv7"}, .import_folder = import_seventh, .record = record<true>};

}  // namespace puna::architectures
