// In the order of Activation in program/op_kinds.h, whose bounds these are too.
const uint no_activation = 0, silu = 1, gelu = 2, gelu_tanh = 3, hyperbolic = 4, logistic = 5, relu = 6,
           squared_relu = 7, exponential = 8, bounded_gate = 9, bounded_silu = 10;
const float gate_bound = 7, gate_steepness = 1.702, silu_bound = 10;

/// The bound keeps infinity away from a division, which need not be exact there.
float sigmoid(float x) { return 1 / (1 + exp(x < -80 ? 80 : -x)); }

/// The built-in one gives NaN for large arguments on some devices.
float hyperbolic_tangent(float x) {
  const float square = x * x;
  if (square < 0.0625)
    return x * (1 + square * (-1.0 / 3 + square * (2.0 / 15 + square * (-17.0 / 315 + square * 62.0 / 2835))));
  return 2 * sigmoid(2 * x) - 1;
}

/// By Abramowitz and Stegun's 7.1.26, to 1.5e-7.
float normal_share(float x) {
  const float t = 1 / (1 + 0.3275911 * 0.70710678 * abs(x));
  const float series = 0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));
  const float tail = 0.5 * t * series * exp(-0.5 * x * x);
  return x < 0 ? tail : 1 - tail;
}

float softplus(float x) {
  const float small = exp(-abs(x));
  // A device's logarithm is exact near 1 only to an absolute error.
  const float series = small * (1 - small * (1.0 / 2 - small * (1.0 / 3 - small * (1.0 / 4 - small / 5))));
  return max(x, 0) + (small < 0.0625 ? series : log(1 + small));
}

float activate(uint kind, float x) {
  if (kind == bounded_gate && x > gate_bound) x = gate_bound;
  if (kind == bounded_silu && x > silu_bound) x = silu_bound;
  if (kind == silu || kind == bounded_silu) return x * sigmoid(x);
  if (kind == bounded_gate) return x * sigmoid(gate_steepness * x);
  if (kind == gelu) return x * normal_share(x);
  if (kind == gelu_tanh) return x * sigmoid(1.59576912 * (x + 0.044715 * x * x * x));
  if (kind == hyperbolic) return hyperbolic_tangent(x);
  if (kind == logistic) return sigmoid(x);
  if (kind == relu) return x < 0 ? 0 : x;
  if (kind == squared_relu) return x < 0 ? 0 : x * x;
  return kind == exponential ? exp(x) : x;
}

float gate(uint kind, float opening, float up) {
  if (kind == bounded_gate) up = clamp(up, -gate_bound, gate_bound) + 1;
  if (kind == bounded_silu) up = clamp(up, -silu_bound, silu_bound);
  return activate(kind, opening) * up;
}
