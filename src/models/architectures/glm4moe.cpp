// GLM-4.5 to 4.7: experts under a sigmoid router beside shared ones, after a few dense blocks.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  plain_decoder(model, {.head_norms = model.has("blk.0.attn_q_norm.weight") ? HeadNorms::each : HeadNorms::none,
                        .routing = {RouteScores::sigmoid, false},
                        .second_norm = "post_attention_norm"});
}

void import_folder(Import& folder) {
  folder.assume(
      R"({"partial_rotary_factor": 0.5, "rms_norm_eps": 1e-5, "n_shared_experts": 1, "first_k_dense_replace": 1,
                    "num_nextn_predict_layers": 1})");
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  import_draft_head(folder);
  import_decoder(folder, {.second_norm = "post_attention_norm"});
  import_rope(folder, {.may_be_partial = true});
  import_experts(folder);
  import_sigmoid_routing(folder);
  folder.set_count("leading_dense_block_count", folder.config().count("first_k_dense_replace", {.least = 0}));
}

}  // namespace

extern const Architecture glm4moe{
    .name = "glm4moe", .model_types = {"glm4_moe"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
