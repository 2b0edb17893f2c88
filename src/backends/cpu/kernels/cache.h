#pragma once

#include "backends/cpu/kernels/vectors.h"

// Keys and values as they are kept in a page. HeadLayout describes it.
namespace puna::cpu::PUNA_ISA {

static_assert(cache_run == page_tokens);

/// Lines of a panel, decoded. Attention reads F16 in place, and every other type through one of these.
using CacheTile = float[cache_run][panel_rows];

void store_token(const HeadLayout& layout, const float* key, const float* value, std::byte* head, size_t token);

/// One run of columns of the keys of a panel of tokens. The same bytes past `ahead` are fetched meanwhile.
void decode_keys(const HeadPart& keys, const std::byte* head, const std::byte* ahead, size_t token, size_t column,
                 CacheTile& tile);
/// One panel of columns of the values of all the page's tokens.
void decode_values(const HeadPart& values, const std::byte* head, const std::byte* ahead, size_t column,
                   CacheTile& tile);

}  // namespace puna::cpu::PUNA_ISA
