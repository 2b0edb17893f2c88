// Ministral 3, Devstral 2 and Mistral Small 3: Llama, with queries that grow past the original context.

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) { plain_decoder(model, {.pairs = RopePairs::adjacent}); }

void import_folder(Import& folder) {
  folder.assume(R"({"rms_norm_eps": 1e-5, "head_dim": 128})");
  folder.config().allow_only("model_type", {"mistral3", "ministral3", "mistral"});
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  folder.rename({{"vision_tower", ""}, {"multi_modal_projector", ""}});
  import_decoder(folder);
  import_rope(folder);
  make_pairs_adjacent(folder);
  import_window(folder, [](size_t) { return true; });
}

}  // namespace

extern const Architecture mistral3{.name = "mistral3",
                                   .model_types = {"mistral3", "ministral3"},
                                   .import_folder = import_folder,
                                   .record = record,
                                   .rows = ImportedRows::with_pairs_adjacent};

}  // namespace puna::architectures
