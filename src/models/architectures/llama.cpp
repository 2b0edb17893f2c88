// Llama 1 to 3, Mistral, Mixtral, SmolLM2, the language model of SmolVLM, and the many models of their shape.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.pairs = RopePairs::adjacent}); }

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  const auto type = config.get<std::string>("model_type", "");
  if (type == "mixtral")
    folder.assume(R"({"rope_theta": 1e6, "rms_norm_eps": 1e-5, "num_local_experts": 8, "num_experts_per_tok": 2})");
  folder.assume(R"({"max_position_embeddings": 2048})");
  config.allow_only("text_config.model_type", {"llama", "mistral", "mixtral"});
  folder.rename({{"vision_model", ""}, {"connector", ""}});
  config.allow_only("hidden_act", {"silu", "swish"});
  config.allow_only("rope_interleaved", {"false"});
  import_decoder(folder);
  import_rope(folder);
  make_pairs_adjacent(folder);
  if (type != "llama") import_window(folder, [](size_t) { return true; });
  if (type == "mixtral") import_experts(folder, mixtral_names);
}

}  // namespace

extern const Architecture llama{.name = "llama",
                                .model_types = {"llama", "mistral", "mixtral", "idefics3", "smolvlm"},
                                .import_folder = import_folder,
                                .record = record,
                                .rows = ImportedRows::with_pairs_adjacent};

}  // namespace puna::architectures
