#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "quant/tensor_type.h"

// The mixes of types that llama-quantize's names stand for, so that a name gives a file of the size that users know.
namespace puna {

enum class TensorRole : uint8_t { head, table, queries, keys, values, attention_output, gate_or_up, down, other };

/// What a preset's choice for a tensor depends on.
struct TensorPlace {
  TensorRole role = TensorRole::other;
  size_t index = 0;  // among the blocks, or for values among the tensors of that role
  size_t count = 1;
  bool is_stack = false;
  size_t heads_per_key = 1;
  size_t experts = 0;
  bool has_importance = false;
};

struct PresetRule {
  TensorRole role;
  const TensorType& type;
  bool (*applies)(const TensorPlace& place) = nullptr;  // null for always
};

struct Preset {
  std::string_view name;
  uint32_t file_type;  // general.file_type, which llama-quantize also takes for the name
  const TensorType& base;
  std::vector<PresetRule> rules;  // the first that applies wins
  bool needs_importance = false;

  const TensorType& type_for(const TensorPlace& place) const;
};

std::span<const Preset> presets();
/// By its name in any letter case, or its number. Null when there is none.
const Preset* find_preset(std::string_view name);
/// The same, but it fails with a UsageError that lists them.
const Preset& require_preset(std::string_view name);

/// The type itself, or what stands in for it where a row is no whole number of its blocks. Null for floats.
const TensorType* fitting_type(const TensorType& type, size_t columns);

}  // namespace puna
