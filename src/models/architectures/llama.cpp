// Llama 1 to 3, Mistral, SmolLM2 and the many models of their shape.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.pairs = RopePairs::adjacent}); }

/// transformers rotates column i of a head with column i + size / 2. GGUF puts the two side by side.
Tensor interleave_halves(const Tensor& tensor, size_t head_size) {
  if (head_size % 2 != 0 || tensor.shape[0] % head_size != 0) {
    fail("tensor {} should hold whole heads of an even size, but has the shape {} for heads of {}", quote(tensor.name),
         format_shape(tensor.shape), head_size);
  }
  return permute_rows(tensor, [&](size_t row) {
    const size_t column = row % head_size;
    return row - column + column / 2 + column % 2 * (head_size / 2);
  });
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"max_position_embeddings": 2048})");
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("rope_interleaved", {"false"});
  import_decoder(folder);
  import_rope(folder);
  if (config.get<std::string>("model_type", "") == "mistral") import_window(folder, [](size_t) { return true; });

  const size_t head_size = read_heads(folder.settings()).key_size;
  for (const auto* ending : {"attn_q.weight", "attn_q.bias", "attn_k.weight", "attn_k.bias"}) {
    folder.transform(ending, [&](const Tensor& tensor) { return interleave_halves(tensor, head_size); });
  }
}

}  // namespace

extern const Architecture llama{
    .name = "llama", .model_types = {"llama", "mistral"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
