#include "backends/cpu/kernels/cache.h"

namespace puna::cpu::PUNA_ISA {
namespace {

/// NaN stays NaN.
PUNA_INLINE Floats within(float limit, Floats values) {
  return greater(lesser(values, broadcast(limit)), broadcast(-limit));
}

PUNA_INLINE Halves to_finite_halves(Floats values) { return to_halves(within(65504.0F, values)); }

/// Up to `cache_run` columns of one token.
struct Run {
  static constexpr size_t vectors = cache_run / lanes;

  Floats values[vectors] = {};
  uint16_t codes[cache_run];
  Half scale = 0;

  PUNA_INLINE Run(const float* row, size_t first, size_t size) {
    for (size_t vector = 0; vector < vectors && first < size; ++vector, first += lanes) {
      values[vector] = load_some(row + first, size - first);
    }
  }

  /// `fault` is 0, or a NaN that must reach whatever reads the run.
  PUNA_INLINE void encode(const HeadPart& part, float fault) {
    if (part.bits < 16) return quantize(part.bits == 8 ? 128.0F : 8.0F, fault);
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Floats numbers = values[vector] + fault;
      store(codes + vector * lanes,
            part.type == CacheType::f16 ? to_finite_halves(numbers) : to_brain_floats(within(0x1p127F, numbers)));
    }
  }

  PUNA_INLINE void quantize(float limit, float fault) {
    float extreme = 0;
    for (size_t index = 0; index < cache_run; ++index) {
      const float value = values[index / lanes][index % lanes];
      fault += value * 0.0F;
      if (__builtin_fabsf(value) > __builtin_fabsf(extreme)) extreme = value;
    }
    const Halves scales = to_finite_halves(broadcast(extreme / -limit + fault));
    scale = scales[0];
    const Floats divisor = from_halves(scales);
    for (size_t vector = 0; vector < vectors; ++vector) {
      const Floats ratios = divisor == 0.0F ? Floats{} : values[vector] / divisor;
      const Floats rounded = lesser(within(limit, ratios), broadcast(limit - 1)) + rounder;
      store(codes + vector * lanes, __builtin_convertvector(as<Words>(rounded), Halves));
    }
  }
};

/// Lines are counted through all the panels of a part.
PUNA_INLINE void put_code(const HeadPart& part, std::byte* head, size_t line, size_t lane, uint16_t code) {
  std::byte* codes = head + part.offset;
  if (part.bits == 16) return store(codes + (line * panel_rows + lane) * sizeof(code), code);
  if (part.bits == 8) return store(codes + line * panel_rows + lane, static_cast<uint8_t>(code));
  std::byte* pair = codes + line / 2 * panel_rows + lane;
  const unsigned shift = line % 2 * 4;
  store(pair, static_cast<uint8_t>((load<uint8_t>(pair) & 0xf0U >> shift) | (code & 0xfU) << shift));
}

PUNA_INLINE uint16_t get_code(const HeadPart& part, const std::byte* head, size_t line, size_t lane) {
  const std::byte* codes = head + part.offset;
  if (part.bits == 16) return load<uint16_t>(codes + (line * panel_rows + lane) * sizeof(uint16_t));
  if (part.bits == 8) return load<uint8_t>(codes + line * panel_rows + lane);
  return load<uint8_t>(codes + line / 2 * panel_rows + lane) >> line % 2 * 4;
}

}  // namespace

void copy_token(const HeadLayout& layout, const std::byte* from_head, size_t from_token, std::byte* head,
                size_t token) {
  const HeadPart parts[] = {layout.keys, layout.values};
  const auto& [keys, values] = parts;
  for (size_t column = 0; column < keys.stored_size; ++column) {
    put_code(keys, head, token / panel_rows * keys.stored_size + column, token % panel_rows,
             get_code(keys, from_head, from_token / panel_rows * keys.stored_size + column, from_token % panel_rows));
  }
  for (size_t line = 0; line < values.stored_size / panel_rows * page_tokens; line += page_tokens) {
    if (values.bits == 16) {
      constexpr size_t bytes = panel_rows * sizeof(Half);
      __builtin_memcpy(head + values.offset + (line + token) * bytes,
                       from_head + values.offset + (line + from_token) * bytes, bytes);
      continue;
    }
    for (size_t lane = 0; lane < panel_rows; ++lane)
      put_code(values, head, line + token, lane, get_code(values, from_head, line + from_token, lane));
  }
  for (const HeadPart& part : parts) {
    for (size_t column = 0; part.bits < 16 && column < part.stored_size; column += cache_run)
      store(head + scale_offset(part, token, column), load<Half>(from_head + scale_offset(part, from_token, column)));
  }
}

void store_token(const HeadLayout& layout, const float* key, const float* value, std::byte* head, size_t token) {
  // Values stay finite, since a query that does not see them multiplies them by 0. Their fault goes into the key.
  Floats faults{};
  for (size_t first = 0; first < layout.value_size; first += cache_run) {
    const HeadPart part = layout.values;
    Run run(value, first, layout.value_size);
    for (Floats& values : run.values) {
      const Floats zeros = values * 0.0F;
      faults += zeros;
      values = zeros == 0.0F ? values : Floats{};
    }
    run.encode(part, 0);
    if (part.bits < 16) store(head + scale_offset(part, token, first), run.scale);
    for (size_t column = first; column < lesser(first + cache_run, part.stored_size); column += panel_rows) {
      const size_t line = column / panel_rows * page_tokens + token;
      for (size_t lane = 0; lane < panel_rows; ++lane)
        put_code(part, head, line, lane, run.codes[column - first + lane]);
    }
  }
  for (size_t first = 0; first < layout.key_size; first += cache_run) {
    const HeadPart part = layout.keys;
    Run run(key, first, layout.key_size);
    run.encode(part, sum_of(faults));
    if (part.bits < 16) store(head + scale_offset(part, token, first), run.scale);
    for (size_t column = first; column < lesser(first + cache_run, part.stored_size); ++column) {
      put_code(part, head, token / panel_rows * part.stored_size + column, token % panel_rows,
               run.codes[column - first]);
    }
  }
}

}  // namespace puna::cpu::PUNA_ISA
