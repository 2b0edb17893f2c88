// Mamba-2: a recurrent state in place of attention, and no feed-forward layers.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_recurrent.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) hidden = mamba2_mixer(block, rms_norm(block, "attn_norm", hidden), hidden);
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"num_heads": 128, "head_dim": 64, "state_size": 128, "conv_kernel": 4, "n_groups": 8})");
  config.allow_only("rms_norm", {"true"});
  // Build 9222 of llama.cpp sizes the scan by the count of attention heads.
  import_pure_mamba(folder, config.count("num_heads"));
  import_mamba2(folder, "layers.#.mixer", {"num_heads", "state_size", "n_groups", "conv_kernel"},
                config.count("num_heads") * config.count("head_dim"));
}

}  // namespace

extern const Architecture mamba2{
    .name = "mamba2", .model_types = {"mamba2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
