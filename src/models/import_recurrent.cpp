#include "models/import_recurrent.h"

#include <cmath>

#include "formats/transforms.h"
#include "models/import_parts.h"

namespace puna {

void flatten_convolutions(Import& folder, std::string_view ending) {
  folder.transform(ending, [](const Tensor& tensor) { return reshape(tensor, {tensor.rows(), tensor.columns()}); });
}

void import_decays(Import& folder) {
  folder.transform("ssm_a",
                   [](const Tensor& tensor) { return map_values(tensor, [](float x) { return -std::exp(x); }); });
}

void import_recurrence(Import& folder, std::string_view mixer) {
  const std::string from = std::string(mixer) + '.';
  folder.rename({{from + "conv1d", "blk.#.ssm_conv1d"},
                 {from + "dt_bias", "blk.#.ssm_dt.bias"},
                 {from + "A_log", "blk.#.ssm_a"},
                 {from + "norm", "blk.#.ssm_norm"},
                 {from + "out_proj", "blk.#.ssm_out"}});
  flatten_convolutions(folder, "ssm_conv1d.weight");
  import_decays(folder);
}

void import_mamba2(Import& folder, std::string_view mixer, const MambaKeys& keys, size_t width) {
  const Settings& config = folder.config();
  config.allow_only("time_step_limit", {"[0, inf]"});
  folder.copy_counts({{keys.taps, "ssm.conv_kernel"},
                      {keys.state_size, "ssm.state_size"},
                      {keys.groups, "ssm.group_count"},
                      {keys.heads, "ssm.time_step_rank"}});
  folder.set_count("ssm.inner_size", width);
  const std::string from = std::string(mixer) + '.';
  folder.rename({{from + "in_proj", "blk.#.ssm_in"}, {from + "D", "blk.#.ssm_d"}});
  import_recurrence(folder, mixer);
  const auto in_rows = [](size_t rows) {
    return [rows](const Tensor& tensor) { return reshape(tensor, {rows, tensor.elements() / rows}); };
  };
  folder.transform("ssm_norm.weight", in_rows(config.count(keys.groups)));
  for (const auto* ending : {"ssm_a", "ssm_d"}) folder.transform(ending, in_rows(config.count(keys.heads)));
}

void import_pure_mamba(Import& folder, size_t heads) {
  const Settings& config = folder.config();
  config.allow_only("hidden_act", {"silu", "swish"});
  folder.set_count("block_count", count_blocks(folder));
  folder.copy_counts({{"hidden_size", "embedding_length"}});
  folder.set("attention.layer_norm_rms_epsilon", config.positive("layer_norm_epsilon", 1e-5F));
  // The model has none of these three, but llama.cpp reads them.
  folder.set_count("context_length", size_t{1} << 20);
  folder.set_count("feed_forward_length", 0);
  folder.set_count("attention.head_count", heads);
  folder.rename({{"embeddings", "token_embd"},
                 {"embedding", "token_embd"},
                 {"layers.#.norm", "blk.#.attn_norm"},
                 {"norm_f", "output_norm"},
                 {"lm_head", "output"}});
}

void set_key_heads(Import& folder, const std::vector<bool>& attends) {
  const size_t heads = folder.settings().count("attention.head_count_kv");
  folder.set_by_block("attention.head_count_kv", [&](size_t block) { return attends[block] ? heads : 0; });
}

}  // namespace puna
