#pragma once

#include "backends/cpu/kernels/float_panel.h"

// Keys and values as they are kept in a page. HeadLayout describes it.
namespace puna::cpu::PUNA_ISA {

static_assert(cache_run == page_tokens);

void store_token(const HeadLayout& layout, const float* key, const float* value, std::byte* head, size_t token);
void copy_token(const HeadLayout& layout, const std::byte* from_head, size_t from_token, std::byte* head, size_t token);

PUNA_INLINE size_t scale_offset(const HeadPart& part, size_t token, size_t column) {
  return part.scales_offset + (column / cache_run * page_tokens + token) * sizeof(Half);
}

struct BrainHalfElements : HalfElements {
  PUNA_INLINE static Floats widen(const std::byte* stored, size_t /*part*/) {
    return as<Floats>(widen_halves(load<Halves>(stored)) << 16);
  }
};

// These two are multiplied without their scales.

struct ByteElements : SingleElements {
  static constexpr size_t vector_bytes = lanes;
  PUNA_INLINE static Floats widen(const std::byte* stored, size_t /*part*/) { return to_floats(widen_bytes(stored)); }
};

struct NibbleElements : ByteElements {
  static constexpr size_t parts = 2;
  PUNA_INLINE static Floats widen(const std::byte* stored, size_t part) {
    return to_floats(part == 0 ? as<Ints>(as<Words>(widen_bytes(stored)) << 28) >> 28 : widen_bytes(stored) >> 4);
  }
};

template <typename Elements>
inline constexpr bool has_scales = Elements::vector_bytes == lanes;

/// From the start of the head. Lines are counted through all the panels of a part.
template <typename Elements>
PUNA_INLINE size_t line_offset(const HeadPart& part, size_t line) {
  return part.offset + line / Elements::parts * step_bytes<Elements>;
}

/// Calls `call.operator()<Elements>()`.
template <typename Call>
PUNA_INLINE void with_elements(CacheType type, const Call& call) {
  switch (type) {
    case CacheType::f16:
      return call.template operator()<HalfElements>();
    case CacheType::bf16:
      return call.template operator()<BrainHalfElements>();
    case CacheType::q8_0:
      return call.template operator()<ByteElements>();
    case CacheType::q4_0:
      return call.template operator()<NibbleElements>();
  }
}

}  // namespace puna::cpu::PUNA_ISA
