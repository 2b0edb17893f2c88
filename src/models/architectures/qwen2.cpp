// Qwen 1.5, 2 and 2.5: Llama with biases on the queries, keys and values.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {}); }

void import_folder(Import& folder) { import_qwen(folder); }

}  // namespace

extern const Architecture qwen2{
    .name = "qwen2", .model_types = {"qwen2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
