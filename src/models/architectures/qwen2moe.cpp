// Qwen 1.5 and 2 with experts, beside a shared one that has a gate of its own.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.routing = {.normalizes = false}}); }

void import_folder(Import& folder) {
  folder.assume(
      R"({"num_experts": 60, "num_experts_per_tok": 4, "moe_intermediate_size": 1408, "norm_topk_prob": false})");
  folder.config().allow_only("use_sliding_window", {"false"});
  import_qwen(folder);
  import_experts(folder);
}

}  // namespace

extern const Architecture qwen2moe{
    .name = "qwen2moe", .model_types = {"qwen2_moe"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
