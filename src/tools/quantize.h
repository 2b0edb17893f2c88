#pragma once

#include "tools/quantizer.h"
#include "tools/type_choice.h"

namespace puna {

/// Gives the tensors their types, lazily, and says so in general.file_type. Without a preset, that names the one
/// whose type most weights have.
void apply_types(Checkpoint& checkpoint, const TypeChoices& choices, const Preset* preset, const Importance& importance,
                 Quantizer& quantizer);

/// Checks the weights, and then does so with nothing but a preset.
void apply_preset(Checkpoint& checkpoint, const Preset& preset, Quantizer& quantizer);

/// The keys with which llama-quantize says what a file was calibrated with.
void note_importance(Metadata& metadata, const Importance& importance, const std::filesystem::path& file);

/// For `org/repo:TYPE`, as a ModelMaker.
void check_automatic_type(std::string_view type);
void quantize_folder(const std::filesystem::path& folder, std::string_view type, const std::filesystem::path& output);

}  // namespace puna
