#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

// LoRA adapters, in the form of llama.cpp's files: NAME.lora_a and NAME.lora_b for a model's tensor NAME.
namespace puna {

/// A GGUF file as it is, or the same view of a PEFT folder. Fails unless it fits the model.
Checkpoint open_adapter(const std::filesystem::path& path, const Checkpoint& model);

bool is_peft_folder(const std::filesystem::path& path);
/// Without the checks of `open_adapter`.
Checkpoint import_peft(const std::filesystem::path& folder, const Checkpoint& model);

/// Gives the model's tensors their updates, so that each sequence can have its own scale. Numbers count from 0.
void attach_adapter(Checkpoint& model, const Checkpoint& adapter, size_t number);

/// Makes the tensors that it changes F32 sums, which are computed as they are read.
void merge_adapter(Checkpoint& model, const Checkpoint& adapter, float scale);

}  // namespace puna
