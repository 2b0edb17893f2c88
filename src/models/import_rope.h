#pragma once

#include "layers/rope.h"
#include "models/import.h"

// These follow import_decoder.
namespace puna {

struct RopeImport {
  std::string_view layer_type;  // picks the kind, where a model has several
  bool may_be_partial = false;
  std::vector<int64_t> usual_sections;  // of a model that shares its pairs among the axes of an image
  YarnHabits yarn;
};

/// The settings of one kind of RoPE, in either spelling.
Settings rope_config(const Import& folder, std::string_view layer_type = "");

void import_rope(Import& folder, const RopeImport& options = {});

/// The base of the blocks with a window, which must have no scaling.
void import_window_rope(Import& folder, float usual_base);

/// transformers rotates column i of a head with column i + size / 2. This puts the two side by side.
void make_pairs_adjacent(Import& folder);
Tensor with_pairs_adjacent(const Tensor& tensor, size_t head_size);

}  // namespace puna
