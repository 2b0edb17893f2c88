// Qwen 3: Llama with a norm on each query and key head.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.head_norms = HeadNorms::each}); }

void import_folder(Import& folder) {
  folder.assume(R"({"head_dim": 128})");
  import_qwen(folder);
}

}  // namespace

extern const Architecture qwen3{
    .name = "qwen3", .model_types = {"qwen3"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
