// The language models of Qwen2-VL, 2.5-VL and 3-VL: Qwen 2 and 3 with positions on three axes.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record_second(const Scope& model) { plain_decoder(model, {.sections = RopeSections::in_runs}); }

void record_third(const Scope& model) {
  plain_decoder(model, {.head_norms = HeadNorms::each, .sections = RopeSections::in_turn});
}

void import_either(Import& folder, const std::vector<int64_t>& usual_sections) {
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  folder.config().allow_only("use_sliding_window", {"false"});
  folder.rename({{"visual", ""}});
  import_decoder(folder);
  import_rope(folder, {.usual_sections = usual_sections});
}

void import_second(Import& folder) {
  folder.assume(R"({"max_position_embeddings": 32768, "rms_norm_eps": 1e-5, "rope_theta": 1e6})");
  import_either(folder, {16, 24, 24});
}

void import_third(Import& folder) {
  folder.assume(R"({"max_position_embeddings": 128000, "rope_theta": 5e5})");
  import_either(folder, {24, 20, 20});
  const auto stacked = folder.config().get("vision_config.deepstack_visual_indexes", std::vector<int64_t>{8, 16, 24});
  folder.set_count("n_deepstack_layers", stacked.size());
}

void import_dense(Import& folder) {
  folder.assume(R"({"head_dim": 128})");
  import_third(folder);
}

void import_with_experts(Import& folder) {
  import_third(folder);
  import_experts(folder, {.may_be_transposed = true});
}

}  // namespace

extern const Architecture qwen2vl{.name = "qwen2vl",
                                  .model_types = {"qwen2_vl", "qwen2_5_vl"},
                                  .import_folder = import_second,
                                  .record = record_second};
extern const Architecture qwen3vl{
    .name = "qwen3vl", .model_types = {"qwen3_vl"}, .import_folder = import_dense, .record = record_third};
extern const Architecture qwen3vlmoe{.name = "qwen3vlmoe",
                                     .model_types = {"qwen3_vl_moe"},
                                     .import_folder = import_with_experts,
                                     .record = record_third};

}  // namespace puna::architectures
