#pragma once

#include "backends/cpu/kernels.h"
#include "base/pages.h"
#include "program/batch.h"

namespace puna::cpu {

/// A block of a paged stream is its key heads, one after another.
inline HeadLayout head_layout(const Kernels& kernels, const StreamShape& shape) {
  size_t bytes = 0;
  const auto add_part = [&](CacheType type, size_t size) {
    HeadPart part{.type = type,
                  .bits = size_t{type == CacheType::q4_0   ? 4U
                                 : type == CacheType::q8_0 ? 8U
                                                           : 16U},
                  .stored_size = type == CacheType::f16 ? size : round_up(size, cache_run),
                  .offset = bytes};
    part.scales_offset = bytes += part.stored_size * page_tokens * part.bits / 8;
    if (part.bits < 16) bytes += part.stored_size / cache_run * page_tokens * sizeof(Half);
    return part;
  };
  const size_t padded = round_up(shape.value_size, kernels.panel_rows);
  const HeadPart keys = add_part(shape.types.keys, shape.key_size);
  const HeadPart values = add_part(shape.types.values, padded);
  return {shape.key_size, shape.value_size, padded, keys, values, bytes};
}

}  // namespace puna::cpu
