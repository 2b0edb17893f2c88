// Mamba-2: a recurrent state in place of attention, and no feed-forward layers.

#include <cmath>

#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) hidden = mamba2_mixer(block, rms_norm(block, "attn_norm", hidden), hidden);
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_settings(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"num_heads": 128, "head_dim": 64, "state_size": 128, "conv_kernel": 4, "n_groups": 8})");
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("time_step_limit", {"[0, inf]"});
  config.allow_only("rms_norm", {"true"});
  folder.copy_counts({{"hidden_size", "embedding_length"},
                      {"num_hidden_layers", "block_count"},
                      {"conv_kernel", "ssm.conv_kernel"},
                      {"state_size", "ssm.state_size"},
                      {"n_groups", "ssm.group_count"},
                      {"num_heads", "ssm.time_step_rank"}});
  folder.set_count("ssm.inner_size", config.count("num_heads") * config.count("head_dim"));
  folder.set("attention.layer_norm_rms_epsilon", config.positive("layer_norm_epsilon", 1e-5F));
  // The model has none of these three, but llama.cpp reads them; its build 9222 sizes the scan by the last.
  folder.set_count("context_length", size_t{1} << 20);
  folder.set_count("feed_forward_length", 0);
  folder.set_count("attention.head_count", config.count("num_heads"));
}

void import_folder(Import& folder) {
  import_settings(folder);
  folder.rename({{"embeddings", "token_embd"},
                 {"layers.#.norm", "blk.#.attn_norm"},
                 {"layers.#.mixer.in_proj", "blk.#.ssm_in"},
                 {"layers.#.mixer.conv1d", "blk.#.ssm_conv1d"},
                 {"layers.#.mixer.dt_bias", "blk.#.ssm_dt.bias"},
                 {"layers.#.mixer.A_log", "blk.#.ssm_a"},
                 {"layers.#.mixer.D", "blk.#.ssm_d"},
                 {"layers.#.mixer.norm", "blk.#.ssm_norm"},
                 {"layers.#.mixer.out_proj", "blk.#.ssm_out"},
                 {"norm_f", "output_norm"},
                 {"lm_head", "output"}});
  const auto in_rows = [](size_t rows) {
    return [rows](const Tensor& tensor) { return reshape(tensor, {rows, tensor.elements() / rows}); };
  };
  folder.transform("ssm_conv1d.weight",
                   [](const Tensor& tensor) { return reshape(tensor, {tensor.rows(), tensor.columns()}); });
  folder.transform("ssm_norm.weight", in_rows(folder.config().count("n_groups")));
  folder.transform("ssm_a",
                   [](const Tensor& tensor) { return map_values(tensor, [](float x) { return -std::exp(x); }); });
  for (const auto* ending : {"ssm_a", "ssm_d"}) folder.transform(ending, in_rows(folder.config().count("num_heads")));
}

}  // namespace

extern const Architecture mamba2{
    .name = "mamba2", .model_types = {"mamba2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
