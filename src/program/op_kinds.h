#pragma once

#include <cstddef>
#include <cstdint>

// The constants that ops share with kernels, which must not include the standard library's inline functions.
namespace puna {

/// The last two are for gates only. Each takes its gate as at most its bound, and holds what it multiplies within the
/// bound to both sides. `bounded_gate` is gpt-oss's: x * sigmoid(1.702 * x), and what it multiplies then gains 1.
enum class Activation : uint8_t {
  none,
  silu,
  gelu,
  gelu_tanh,
  tanh,
  sigmoid,
  relu,
  squared_relu,
  exponential,
  bounded_gate,
  bounded_silu
};
inline constexpr Activation first_bounded = Activation::bounded_gate;
inline constexpr float gate_bound = 7;
inline constexpr float gate_steepness = 1.702F;
inline constexpr float silu_bound = 10;

/// How a router's logits become the experts' shares.
enum class RouteScores : uint8_t { softmax, sigmoid, root_of_softplus };

enum class NormKind : uint8_t { root_mean_square, layer };
enum class Arithmetic : uint8_t { add, multiply, subtract };

/// Which two columns of a head form pair i of n: (2i, 2i + 1) or (i, n + i).
enum class RopePairs : uint8_t { adjacent, halves };

/// How keys or values are kept. The last two have whole numbers of 8 or 4 bits, and a scale for each `cache_run`
/// columns, at which the value of the largest magnitude gets the lowest number.
enum class CacheType : uint8_t { f16, bf16, q8_0, q4_0 };
inline constexpr size_t cache_run = 32;

struct CacheTypes {
  CacheType keys = CacheType::f16;
  CacheType values = CacheType::f16;
};

/// Under the root when the delta rule brings a query or a key to length 1.
inline constexpr float delta_epsilon = 1e-6F;
/// The least length by which a KeyValueScan divides.
inline constexpr float least_erased_length = 1e-12F;

/// Keys in a block of a paged stream.
inline constexpr size_t page_tokens = 32;

}  // namespace puna
