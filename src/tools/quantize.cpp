#include "tools/quantize.h"

#include <algorithm>

#include "base/error.h"
#include "base/signals.h"
#include "formats/gguf.h"
#include "hub/download.h"
#include "models/open_checkpoint.h"
#include "tools/convert.h"

namespace puna {

void apply_types(Checkpoint& checkpoint, const TypeChoices& choices, const Preset* preset, const Importance& importance,
                 Quantizer& quantizer) {
  std::map<const TensorType*, size_t> weights;
  for (const auto& [name, type] : choices) {
    Tensor& tensor = checkpoint.tensors.at(name);
    tensor = quantizer.quantize(tensor, *type, importance);
    weights[type] += tensor.elements();
  }
  if (preset == nullptr)
    preset = &*std::ranges::max_element(presets(), {}, [&](const Preset& each) { return weights[&each.base]; });
  checkpoint.metadata.set("general.file_type", preset->file_type);
}

void apply_preset(Checkpoint& checkpoint, const Preset& preset, Quantizer& quantizer) {
  store_as_gguf(checkpoint);
  const TypeChoices choices = choose_types(checkpoint, {.preset = &preset});
  quantizer.check_weights(checkpoint);
  apply_types(checkpoint, choices, &preset, {}, quantizer);
}

void note_importance(Metadata& metadata, const Importance& importance, const std::filesystem::path& file) {
  if (importance.entries.empty()) return;
  // Files are shared, so they do not show their maker's folders.
  const auto name_of = [](const std::filesystem::path& path) { return path.filename().string(); };
  if (!file.empty()) metadata.set("quantize.imatrix.file", name_of(file));
  if (!importance.texts.empty()) metadata.set("quantize.imatrix.dataset", name_of(importance.texts.front()));
  metadata.set("quantize.imatrix.entries_count", static_cast<uint32_t>(importance.entries.size()));
  metadata.set("quantize.imatrix.chunks_count", static_cast<uint32_t>(importance.chunks));
}

void check_automatic_type(std::string_view type) {
  if (!std::ranges::any_of(type, [](char letter) { return letter > '9'; }))
    fail_usage("expected a type such as Q4_K_M, found {}", quote(type));
  if (require_preset(type).needs_importance)
    fail("the repository has no GGUF model, and {} needs calibration; make it with `puna quantize --calibrate TEXT`",
         type);
}

void quantize_folder(const std::filesystem::path& folder, std::string_view type, const std::filesystem::path& output) {
  Quantizer quantizer(0);
  Checkpoint checkpoint = open_checkpoint(folder);
  require_runnable(checkpoint);
  apply_preset(checkpoint, require_preset(type), quantizer);
  hub::check_free_space(output.parent_path(), gguf_bytes(checkpoint), output.filename().string());
  const InterruptScope scope(InterruptScope::Also::termination);
  write_gguf(checkpoint, output, {}, &scope.interrupted());
}

}  // namespace puna
