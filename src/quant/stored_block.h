#pragma once

#include <cstddef>
#include <cstring>

#include "quant/tensor_type.h"

namespace puna {

/// Describes a quantized type from its stored block: a struct with the file's exact layout, a `scale` field, a
/// constant `layout` and an `unpack` method.
template <typename Stored>
constexpr TensorType quantized_type(uint32_t id, std::string_view name) {
  return {.id = id,
          .name = name,
          .block_size = Stored::layout.block_size,
          .block_bytes = sizeof(Stored),
          .layout = Stored::layout,
          .unpack =
              [](const std::byte* bytes, IntegerBlock& block) {
                // The copy cannot alias `block`, which lets the compiler vectorise the unpacking.
                Stored stored;
                std::memcpy(&stored, bytes, sizeof(Stored));
                block.scale = stored.scale;
                stored.unpack(block);
              },
          .scale_offset = offsetof(Stored, scale)};
}

}  // namespace puna
