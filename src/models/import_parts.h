#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "models/import.h"

// The names and settings that transformers gives to the same parts in many architectures.
namespace puna {

size_t count_blocks(const Import& folder);

/// Whether each block has a tensor such as "layers.#.x", before it is renamed.
std::vector<bool> blocks_with(const Import& folder, std::string_view sign, size_t blocks);

struct DecoderImport {
  std::optional<size_t> blocks;  // for a model whose settings do not count them
  std::string second_norm = "ffn_norm";
};

/// The sizes, heads, norms and projections of a decoder that is laid out like Llama.
void import_decoder(Import& folder, const DecoderImport& options = {});

/// The first of a model's heads that predict further tokens, as one more block. Before anything that counts the blocks.
void import_draft_head(Import& folder);

/// The settings that DeepSeek V4 and Hy4 share, with the bound on their experts' gates.
void import_hyper_connections(Import& folder, bool bounds_shared_experts);

/// The norms of a model that has one after each layer. Before import_decoder, to which post_attention_layernorm means
/// the one before the feed-forward layer.
void import_sandwich_norms(Import& folder);

/// To the renamed tensors with these endings, for norms that are saved as their distance from 1.
void add_one(Import& folder, std::initializer_list<std::string_view> endings);

/// Positive numbers, where the folder has them.
void copy_if_set(Import& folder, std::initializer_list<Rename> keys);

/// The embeddings and the pooling of an encoder of BERT's family.
void import_encoder(Import& folder);

/// The window, for the blocks that layer_types marks, or without that list for those that `slides` picks. Returns them.
std::vector<bool> import_window(Import& folder, const std::function<bool(size_t block)>& slides);

/// The decoder, RoPE and window as the Qwen family has them. Its window has a switch, and starts at
/// `first_sliding_block` or else where the settings say.
void import_qwen(Import& folder, std::optional<size_t> first_sliding_block = {});

}  // namespace puna
