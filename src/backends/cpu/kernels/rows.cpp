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
  }
  return x;
}

void finish(const Finish& work) {
  for (size_t row = 0; row < work.rows; ++row) {
    for (size_t first = 0; first < work.columns; first += lanes) {
      const size_t available = work.columns - first;
      Floats values = load(work.sums + row * panel_rows + first) * work.multiplier;
      if (work.bias != nullptr) values += load_some(work.bias + first, available);
      values =
          work.gates == nullptr
              ? activated(work.activation, values)
              : activated(work.activation, load(work.gates + row * panel_rows + first) * work.gate_multiplier) * values;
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

void activate(Activation activation, const float* input, float* output, size_t count) {
  transform(output, count, [=](Floats x) { return activated(activation, x); }, input);
}

void soft_cap(float cap, const float* input, float* output, size_t count) {
  transform(output, count, [=](Floats x) { return cap - 2 * cap / (exponential(x * (2 / cap)) + 1.0F); }, input);
}

void combine(Arithmetic arithmetic, const float* left, const float* right, float* output, size_t count) {
  transform(
      output, count, [=](Floats x, Floats y) { return arithmetic == Arithmetic::add ? x + y : x * y; }, left, right);
}

void add_products(const float* left, const float* right, float* sums, size_t count) {
  transform(sums, count, [](Floats x, Floats y, Floats sum) { return multiply_add(x, y, sum); }, left, right, sums);
}

void add_scaled(const float* values, float scale, float* sums, size_t count) {
  transform(sums, count, [=](Floats x, Floats sum) { return multiply_add(x, broadcast(scale), sum); }, values, sums);
}

void scan(const ScanStep& step, float* state, float* output) {
  for (size_t first = 0; first < step.head_size; first += lanes) {
    const size_t available = step.head_size - first;
    const Floats x = load_some(step.x + first, available);
    const Floats input = x * step.step;
    // Two sums take turns, so that neither waits for its last addition.
    Floats sum = x * step.skip;
    Floats other_sum{};
    for (size_t cell = 0; cell < step.state_size; ++cell) {
      float* cells = state + cell * step.head_size + first;
      const Floats next = multiply_add(load_some(cells, available), broadcast(step.decay), input * step.b[cell]);
      store_some(cells, next, available);
      const Floats added = multiply_add(next, broadcast(step.c[cell]), sum);
      sum = other_sum;
      other_sum = added;
    }
    store_some(output + first, sum + other_sum, available);
  }
}

}  // namespace

void add_row_kernels(Kernels& table) {
  table.rows = {finish, normalize, rotate, activate, soft_cap, combine, add_products, add_scaled, scan};
}

}  // namespace puna::cpu::PUNA_ISA
