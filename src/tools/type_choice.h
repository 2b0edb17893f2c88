#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/checkpoint.h"
#include "text/pattern.h"
#include "tools/presets.h"

namespace puna {

struct TypeOverride {
  std::string source;
  Pattern pattern;  // found anywhere in a tensor's name
  const TensorType* type;
};

struct TypeOptions {
  const Preset* preset = nullptr;  // null leaves the choice to `fill_size`
  bool is_pure = false;
  bool may_requantize = false;
  bool leaves_head = false;
  const TensorType* head_type = nullptr;
  const TensorType* table_type = nullptr;
  std::vector<TypeOverride> overrides;  // the first that matches wins
  bool has_importance = false;
};

/// By name, for the tensors that may be quantized. Null for one that is still to be chosen.
using TypeChoices = std::map<std::string, const TensorType*, std::less<>>;

/// Logs each fallback for an awkward length of row. Fails on a tensor that is quantized already, unless it can stay.
TypeChoices choose_types(const Checkpoint& checkpoint, const TypeOptions& options);

/// The number in "blk.3.attn_q.weight" or "enc.blk.3.attn_q.weight", and the name with # in its place.
struct BlockName {
  size_t block;
  std::string pattern;
};
std::optional<BlockName> parse_block_name(std::string_view name);

}  // namespace puna
