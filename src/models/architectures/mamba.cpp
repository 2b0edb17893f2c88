// Mamba 1 and 2, and Falcon Mamba: a recurrent state in place of attention, and no feed-forward layers.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_recurrent.h"

namespace puna::architectures {
namespace {

template <bool is_second>
void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    const Value normed = rms_norm(block, "attn_norm", hidden);
    hidden = is_second ? mamba2_mixer(block, normed, hidden) : mamba_mixer(block, normed, hidden);
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_first(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"state_size": 16, "conv_kernel": 4, "expand": 2, "tie_word_embeddings": true})");
  import_pure_mamba(folder, 0);
  const size_t width = config.count("hidden_size");
  const bool is_automatic =
      config.find("time_step_rank") == nullptr || std::holds_alternative<std::string>(*config.find("time_step_rank"));
  folder.set_count("ssm.time_step_rank", is_automatic ? (width + 15) / 16 : config.count("time_step_rank"));
  folder.set_count("ssm.inner_size", config.count("intermediate_size", {.fallback = config.count("expand") * width}));
  folder.copy_counts({{"conv_kernel", "ssm.conv_kernel"}, {"state_size", "ssm.state_size"}});
  const bool is_falcon = config.get<std::string>("model_type", "") == "falcon_mamba";
  folder.set("ssm.dt_b_c_rms", is_falcon);
  if (is_falcon) folder.set("ssm.dt_b_c_rms_epsilon", config.positive("mixer_rms_eps", 1e-6F));
  folder.rename({{"layers.#.mixer.in_proj", "blk.#.ssm_in"},
                 {"layers.#.mixer.x_proj", "blk.#.ssm_x"},
                 {"layers.#.mixer.dt_proj", "blk.#.ssm_dt"},
                 {"layers.#.mixer.D", "blk.#.ssm_d"}});
  import_recurrence(folder, "layers.#.mixer");
}

void import_second(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"num_heads": 128, "head_dim": 64, "state_size": 128, "conv_kernel": 4, "n_groups": 8})");
  config.allow_only("rms_norm", {"true"});
  // Build 9222 of llama.cpp sizes the scan by the count of attention heads.
  import_pure_mamba(folder, config.count("num_heads"));
  import_mamba2(folder, "layers.#.mixer", {"num_heads", "state_size", "n_groups", "conv_kernel"},
                config.count("num_heads") * config.count("head_dim"));
}

}  // namespace

extern const Architecture mamba{
    .name = "mamba", .model_types = {"mamba", "falcon_mamba"}, .import_folder = import_first, .record = record<false>};
extern const Architecture mamba2{
    .name = "mamba2", .model_types = {"mamba2"}, .import_folder = import_second, .record = record<true>};

}  // namespace puna::architectures
