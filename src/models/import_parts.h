#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "models/import.h"

// The names and settings that transformers gives to the same parts in many architectures.
namespace puna {

/// The sizes, heads, norms and projections of a decoder that is laid out like Llama.
void import_decoder(Import& folder);

/// The embeddings and the pooling of an encoder of BERT's family.
void import_encoder(Import& folder);

/// The settings of one kind of RoPE, in either spelling. `layer_type` picks the kind where a model has several.
Settings rope_config(const Import& folder, std::string_view layer_type = "");
/// Follows import_decoder.
void import_rope(Import& folder, std::string_view layer_type = "");

/// The window, for the blocks that layer_types marks, or without that list for those that `slides` picks.
void import_window(Import& folder, const std::function<bool(size_t block)>& slides);

/// All the above as the Qwen family has them. Its window has a switch, and starts at `first_sliding_block` or else
/// where the settings say.
void import_qwen(Import& folder, std::optional<size_t> first_sliding_block = {});

/// Routers, and experts that are saved one by one or already stacked. Follows import_decoder.
void import_experts(Import& folder, size_t experts);

}  // namespace puna
