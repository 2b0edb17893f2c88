// Qwen 3 with a mixture of experts in some or all of its blocks.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.head_norms = HeadNorms::each}); }

void import_folder(Import& folder) {
  folder.assume(R"({"intermediate_size": 6144, "num_key_value_heads": 4, "num_experts": 128,
                    "num_experts_per_tok": 8, "moe_intermediate_size": 768, "norm_topk_prob": false})");
  import_qwen(folder, 0);
  import_experts(folder);
}

}  // namespace

extern const Architecture qwen3moe{
    .name = "qwen3moe", .model_types = {"qwen3_moe"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
