#pragma once

#include <cstddef>
#include <cstdint>

// The constants that ops share with kernels, which must not include the standard library's inline functions.
namespace puna {

enum class Activation : uint8_t { none, silu, gelu_tanh };
enum class NormKind : uint8_t { root_mean_square, layer };
enum class Arithmetic : uint8_t { add, multiply };

/// Which two columns of a head form pair i of n: (2i, 2i + 1) or (i, n + i).
enum class RopePairs : uint8_t { adjacent, halves };

/// Tokens in a block of a paged stream.
inline constexpr size_t page_tokens = 32;

}  // namespace puna
