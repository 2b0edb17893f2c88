#pragma once

#include <array>

#include "models/import.h"

// These follow import_decoder.
namespace puna {

/// Where a folder has a block's experts, and what it calls their gate, up and down matrices.
struct ExpertNames {
  std::string_view layer = "layers.#.mlp";
  std::array<std::string_view, 3> parts = {"gate_proj", "up_proj", "down_proj"};
  bool may_be_transposed = false;  // when they are stacked, as Qwen3-VL's were published
};

inline constexpr ExpertNames mixtral_names = {"layers.#.block_sparse_moe", {"w1", "w3", "w2"}};

/// Routers with their settings, shared experts, and experts that are saved one by one or already stacked.
void import_experts(Import& folder, const ExpertNames& names = {});

/// A sigmoid for each expert, with groups and a scale, as DeepSeek V3 brought in.
void import_sigmoid_routing(Import& folder);
void import_expert_groups(Import& folder);

/// From a stack in which each matrix is a gate and then an up.
void add_gate_and_up(Import& folder, size_t block, const Tensor& both);

}  // namespace puna
