#pragma once

#include <string>

#include "layers/network.h"

// The parts of an image encoder. A row is a patch, until `gather_patches` makes it a token.
namespace puna {

/// By the tensor patch_embd.weight, and any second one that is for a video's next frame.
Value embed_patches(const Scope& encoder);

/// Adds a square table of learnt vectors, stretched over the image.
Value add_stretched_positions(const Scope& encoder, Value hidden);

/// Of each patch.
Value patch_rows(const Scope& encoder);
Value patch_columns(const Scope& encoder);

/// The first half of a head's pairs turn with one position, and the second half with the other.
Value grid_angles(const Scope& encoder, Value first, Value second, size_t head_size, double base);

/// A projection of the tensor's width, with its input and output held within any bounds that are stored beside it.
Value project_within_bounds(const Scope& scope, const std::string& name, Value input, Projection projection);

/// No later step reads an encoder's keys, so its blocks write over each other's in one stream.
Stream declare_patch_stream(const Scope& encoder, size_t key_heads, size_t head_size);

struct VisionBlock {
  Stream stream;
  Value angles;  // in halves; empty for no RoPE
  NormKind norms = NormKind::layer;
  Activation activation = Activation::gelu_tanh;
  bool is_within_windows = false;
};

/// Attention and then a dense layer, each after a norm.
Value vision_block(const Scope& block, Value hidden, const VisionBlock& form);

Value vision_norm(const Scope& scope, const std::string& name, Value input, NormKind kind, Value residual = {});

/// For each of a token's patches, row by row, its value in every token.
std::vector<Value> gather_patches(const Scope& encoder, Value hidden, size_t merged_side);
/// Their sum, times `scale`.
Value pool_patches(const Scope& encoder, Value hidden, size_t merged_side, float scale);

}  // namespace puna
