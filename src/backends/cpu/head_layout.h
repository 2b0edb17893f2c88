#pragma once

#include "backends/cpu/kernels.h"
#include "base/pages.h"
#include "program/batch.h"

namespace puna::cpu {

/// A block of a paged stream is its key heads, one after another.
inline HeadLayout head_layout(const Kernels& kernels, const StreamShape& shape) {
  const size_t padded = round_up(shape.value_size, kernels.panel_rows);
  const size_t column_bytes = page_tokens * sizeof(Half);
  return {shape.key_size, shape.value_size, padded, shape.key_size * column_bytes,
          (shape.key_size + padded) * column_bytes};
}

}  // namespace puna::cpu
