// The kernels that work along one row.
#include "backends/cpu/kernels/vectors.h"

namespace puna::cpu::PUNA_ISA {
namespace {

/// output = function(inputs...), a vector at a time.
template <typename Function, typename... Inputs>
PUNA_INLINE void transform(float* output, size_t count, const Function& function, const Inputs*... inputs) {
  for (size_t first = 0; first < count; first += lanes) {
    store_some(output + first, function(load_some(inputs + first, count - first)...), count - first);
  }
}

PUNA_INLINE Floats times_sigmoid(Floats x, Floats of) { return x / (1.0F + exponential(-of)); }

PUNA_INLINE Floats within(float bound, Floats x) { return greater(lesser(x, broadcast(bound)), broadcast(-bound)); }

PUNA_INLINE Floats combined(Arithmetic arithmetic, Floats x, Floats y) {
  return arithmetic == Arithmetic::multiply ? x * y : arithmetic == Arithmetic::add ? x + y : x - y;
}

/// The normal distribution function, within 1e-7: formula 7.1.26 of Abramowitz and Stegun.
PUNA_INLINE Floats normal_share(Floats x) {
  const Floats t = 1.0F / multiply_add(greater(x, -x), broadcast(0.231641888F), broadcast(1.0F));
  Floats series = broadcast(1.061405429F);
  constexpr float coefficients[] = {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F};
  PUNA_UNROLL
  for (const float coefficient : coefficients) series = multiply_add(series, t, broadcast(coefficient));
  const Floats tail = 0.5F * t * series * exponential(-0.5F * x * x);
  return x < 0.0F ? tail : 1.0F - tail;
}

PUNA_INLINE Floats activated(Activation activation, Floats x) {
  switch (activation) {
    case Activation::none:
      break;
    case Activation::silu:
      return times_sigmoid(x, x);
    case Activation::tanh:
      return 1.0F - 2.0F / (1.0F + exponential(x + x));
    case Activation::gelu:
      return x * normal_share(x);
    case Activation::gelu_tanh:
      // (1 + tanh(u)) / 2 is the sigmoid of 2u.
      return times_sigmoid(x, x * multiply_add(x * x, broadcast(0.0713548163F), broadcast(1.59576912F)));
    case Activation::sigmoid:
      return times_sigmoid(broadcast(1.0F), x);
    case Activation::relu:
      return x < 0.0F ? Floats{} : x;
    case Activation::exponential:
      return exponential(x);
    case Activation::bounded_silu:
      x = lesser(x, broadcast(silu_bound));
      return times_sigmoid(x, x);
    case Activation::squared_relu:
      return x < 0.0F ? Floats{} : x * x;
    case Activation::bounded_gate:
      x = lesser(x, broadcast(gate_bound));
      return times_sigmoid(x, gate_steepness * x);
  }
  return x;
}

void finish(const Finish& work) {
  for (size_t row = 0; row < work.rows; ++row) {
    for (size_t first = 0; first < work.columns; first += lanes) {
      const size_t available = work.columns - first;
      Floats values = load(work.sums + row * panel_rows + first) * work.multiplier;
      if (work.bias != nullptr) values += load_some(work.bias + first, available);
      if (work.gates == nullptr) {
        values = activated(work.activation, values);
      } else {
        Floats gates = load(work.gates + row * panel_rows + first) * work.gate_multiplier;
        if (work.gate_bias != nullptr) gates += load_some(work.gate_bias + first, available);
        if (work.activation == Activation::bounded_gate) values = within(gate_bound, values) + 1.0F;
        if (work.activation == Activation::bounded_silu) values = within(silu_bound, values);
        values *= activated(work.activation, gates);
      }
      if (work.residual != nullptr) values += load_some(work.residual + row * work.stride + first, available);
      store_some(work.output + row * work.stride + first, values, available);
    }
  }
}

void normalize(const Normalization& how, const float* input, float* output, size_t count) {
  float mean = 0;
  if (how.kind == NormKind::layer) {
    Floats sums{};
    for (size_t first = 0; first < count; first += lanes) sums += load_some(input + first, count - first);
    mean = sum_of(sums) / static_cast<float>(count);
  }
  Floats squares{};
  for (size_t first = 0; first < count; first += lanes) {
    Floats centred = load_some(input + first, count - first) - mean;
    if (count - first < lanes) centred = lane_numbers() < static_cast<int32_t>(count - first) ? centred : Floats{};
    squares = multiply_add(centred, centred, squares);
  }
  const float scale = 1.0F / __builtin_sqrtf(sum_of(squares) / static_cast<float>(count) + how.epsilon);
  for (size_t first = 0; first < count; first += lanes) {
    const size_t available = count - first;
    Floats values = (load_some(input + first, available) - mean) * scale * load_some(how.weight + first, available);
    if (how.bias != nullptr) values += load_some(how.bias + first, available);
    if (how.residual != nullptr) values += load_some(how.residual + first, available);
    store_some(output + first, values, available);
  }
}

template <size_t stride>
PUNA_INLINE void rotate_pairs(const float* __restrict angles, size_t pairs, float* __restrict head, size_t distance) {
  for (size_t pair = 0; pair < pairs; ++pair) {
    const float x = head[stride * pair];
    const float y = head[stride * pair + distance];
    head[stride * pair] = x * angles[pair] - y * angles[pairs + pair];
    head[stride * pair + distance] = y * angles[pair] + x * angles[pairs + pair];
  }
}

void rotate(RopePairs kind, const float* angles, size_t pairs, float* head) {
  if (kind == RopePairs::adjacent) {
    rotate_pairs<2>(angles, pairs, head, 1);
  } else {
    rotate_pairs<1>(angles, pairs, head, pairs);
  }
}

void activate(Activation activation, float scale, const float* input, float* output, size_t count) {
  transform(output, count, [=](Floats x) { return scale * activated(activation, x); }, input);
}

void soft_cap(float cap, const float* input, float* output, size_t count) {
  transform(output, count, [=](Floats x) { return soft_capped(x, cap); }, input);
}

void combine(Arithmetic arithmetic, const float* left, const float* right, float* output, size_t count) {
  transform(output, count, [=](Floats x, Floats y) { return combined(arithmetic, x, y); }, left, right);
}

void combine_with_one(Arithmetic arithmetic, const float* left, float right, float* output, size_t count) {
  transform(output, count, [=](Floats x) { return combined(arithmetic, x, broadcast(right)); }, left);
}

void add_products(const float* left, const float* right, float* sums, size_t count) {
  transform(sums, count, [](Floats x, Floats y, Floats sum) { return multiply_add(x, y, sum); }, left, right, sums);
}

void add_scaled(const float* values, float scale, float* sums, size_t count) {
  transform(sums, count, [=](Floats x, Floats sum) { return multiply_add(x, broadcast(scale), sum); }, values, sums);
}

float sum_squares(const float* values, size_t count) {
  Floats squares{};
  for (size_t first = 0; first < count; first += lanes) {
    const Floats some = load_some(values + first, count - first);
    squares = multiply_add(some, some, squares);
  }
  return sum_of(squares);
}

}  // namespace

void add_row_kernels(Kernels& table) {
  table.rows = {finish,  normalize,        rotate,       activate,   soft_cap,
                combine, combine_with_one, add_products, add_scaled, sum_squares};
}

}  // namespace puna::cpu::PUNA_ISA
