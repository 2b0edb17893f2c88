// MiniMax M2: experts under a sigmoid router, and one norm over all the query heads.

#include <fmt/format.h>

#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

void record(const Scope& model) {
  plain_decoder(model, {.head_norms = HeadNorms::together, .routing = {RouteScores::sigmoid}});
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"rope_theta": 5e6, "head_dim": 128})");
  if (config.find("rotary_dim") != nullptr) {
    const double share =
        static_cast<double>(config.count("rotary_dim")) / static_cast<double>(config.count("head_dim"));
    folder.assume(fmt::format(R"({{"partial_rotary_factor": {}}})", share));
  }
  folder.config().allow_only("hidden_act", {"silu", "swish"});
  import_decoder(folder);
  import_rope(folder, {.may_be_partial = true});
  import_experts(folder, mixtral_names);
  import_sigmoid_routing(folder);
}

}  // namespace

extern const Architecture minimax_m2{
    .name = "minimax-m2", .model_types = {"minimax_m2"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
