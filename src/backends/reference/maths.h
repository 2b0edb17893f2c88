#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <tuple>

#include "program/ops.h"

// What the ops are written with.
namespace puna::reference {

using Floats = std::vector<float>;

inline Floats floats_of(const Weight& weight) { return weight ? weight->to_floats() : Floats(); }

inline Floats weight_row(const Weight& weight, size_t row) {
  Floats values(weight->columns());
  weight->decode_rows(row, values);
  return values;
}

/// An element of an optional operand.
inline double or_zero(std::span<const float> values, size_t index) { return values.empty() ? 0 : values[index]; }

inline double dot(std::span<const float> left, const float* right) {
  double sum = 0;
  for (size_t index = 0; index < left.size(); ++index) sum += static_cast<double>(left[index]) * right[index];
  return sum;
}

inline double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::silu:
      return x / (1 + std::exp(-x));
    case Activation::tanh:
      return std::tanh(x);
    case Activation::gelu:
      return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::gelu_tanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::exponential:
      return std::exp(x);
    case Activation::bounded_silu:
      return activate(Activation::silu, std::min<double>(x, silu_bound));
    case Activation::squared_relu:
      return x < 0 ? 0 : x * x;
    case Activation::bounded_gate:
      x = std::min<double>(x, gate_bound);
      return x / (1 + std::exp(-gate_steepness * x));
  }
  return x;
}

inline double gated(Activation activation, double gate, double up) {
  if (activation == Activation::bounded_gate) up = std::clamp<double>(up, -gate_bound, gate_bound) + 1;
  if (activation == Activation::bounded_silu) up = std::clamp<double>(up, -silu_bound, silu_bound);
  return activate(activation, gate) * up;
}

inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

inline void rotate(float& x, float& y, float cosine, float sine) {
  std::tie(x, y) = std::pair(x * cosine - y * sine, y * cosine + x * sine);
}

/// The indexes of the `count` highest, best first.
inline std::vector<size_t> choose_best(std::span<const double> merits, std::vector<size_t> candidates, size_t count) {
  std::vector<size_t> chosen;
  while (chosen.size() < count) {
    chosen.push_back(*std::ranges::max_element(candidates, {}, [&](size_t index) { return merits[index]; }));
    std::erase(candidates, chosen.back());
  }
  return chosen;
}

inline std::vector<size_t> count_from(size_t first, size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

/// Centres the values, for a layer norm, and divides them by their root mean square.
inline void normalize(std::span<float> values, NormKind kind, double epsilon) {
  const auto size = static_cast<double>(values.size());
  const double mean = kind == NormKind::layer ? std::accumulate(values.begin(), values.end(), 0.0) / size : 0;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  for (float& value : values) value = static_cast<float>((value - mean) / std::sqrt(squares / size + epsilon));
}

inline std::vector<double> softmax(std::vector<double> scores) {
  const double highest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - highest);
  for (double& score : scores) score /= total;
  return scores;
}

}  // namespace puna::reference
