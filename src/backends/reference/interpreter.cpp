#include "backends/reference/interpreter.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "backends/host_memory.h"
#include "base/half.h"

namespace puna::reference {
namespace {

using Floats = std::vector<float>;

Floats floats_of(const Weight& weight) { return weight ? weight->to_floats() : Floats(); }

Floats weight_row(const Weight& weight, size_t row) {
  Floats values(weight->columns());
  weight->decode_rows(row, values);
  return values;
}

/// An element of an optional operand.
double or_zero(std::span<const float> values, size_t index) { return values.empty() ? 0 : values[index]; }

double dot(std::span<const float> left, const float* right) {
  double sum = 0;
  for (size_t index = 0; index < left.size(); ++index) sum += static_cast<double>(left[index]) * right[index];
  return sum;
}

double activate(Activation activation, double x) {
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
    case Activation::squared_relu:
      return x < 0 ? 0 : x * x;
    case Activation::bounded_gate:
      x = std::min<double>(x, gate_bound);
      return x / (1 + std::exp(-gate_steepness * x));
  }
  return x;
}

double gated(Activation activation, double gate, double up) {
  if (activation == Activation::bounded_gate) up = std::clamp<double>(up, -gate_bound, gate_bound) + 1;
  return activate(activation, gate) * up;
}

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

/// The indexes of the `count` highest, best first.
std::vector<size_t> choose_best(std::span<const double> merits, std::vector<size_t> candidates, size_t count) {
  std::vector<size_t> chosen;
  while (chosen.size() < count) {
    chosen.push_back(*std::ranges::max_element(candidates, {}, [&](size_t index) { return merits[index]; }));
    std::erase(candidates, chosen.back());
  }
  return chosen;
}

std::vector<size_t> count_from(size_t first, size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<size_t> experts_of_best_groups(const Route& op, std::span<const double> merits) {
  const size_t size = merits.size() / op.groups;
  if (op.groups == 1) return count_from(0, size);
  std::vector<double> group_merits;
  for (size_t first = 0; first < merits.size(); first += size) {
    const std::vector<size_t> best = choose_best(merits, count_from(first, size), 2);
    group_merits.push_back(merits[best[0]] + (op.scores == RouteScores::sigmoid ? merits[best[1]] : 0));
  }
  std::vector<size_t> experts;
  for (const size_t group : choose_best(group_merits, count_from(0, op.groups), op.used_groups))
    std::ranges::copy(count_from(group * size, size), std::back_inserter(experts));
  std::ranges::sort(experts);
  return experts;
}

/// Centres the values, for a layer norm, and divides them by their root mean square.
void normalize(std::span<float> values, NormKind kind, double epsilon) {
  const auto size = static_cast<double>(values.size());
  const double mean = kind == NormKind::layer ? std::accumulate(values.begin(), values.end(), 0.0) / size : 0;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  for (float& value : values) value = static_cast<float>((value - mean) / std::sqrt(squares / size + epsilon));
}

std::vector<double> softmax(std::vector<double> scores) {
  const double highest = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - highest);
  for (double& score : scores) score /= total;
  return scores;
}

void normalize_and_rotate(const StoreKeys& op, std::span<float> heads, const Floats& norm,
                          std::span<const float> angles) {
  const size_t pairs = angles.size() / 2;
  for (size_t first = 0; first < heads.size(); first += op.stream.shape.key_size) {
    const std::span<float> head = heads.subspan(first, op.stream.shape.key_size);
    if (!norm.empty()) normalize(head, NormKind::root_mean_square, op.epsilon);
    for (size_t column = 0; column < norm.size(); ++column) head[column] *= norm[column];
    for (size_t pair = 0; pair < pairs; ++pair) {
      float& x = head[op.pairs == RopePairs::adjacent ? 2 * pair : pair];
      float& y = head[op.pairs == RopePairs::adjacent ? 2 * pair + 1 : pairs + pair];
      const float cosine = angles[pair];
      const float sine = angles[pairs + pair];
      std::tie(x, y) = std::pair(x * cosine - y * sine, y * cosine + x * sine);
    }
  }
}

void round_run(std::span<float> run, float limit) {
  const float scale = from_half(to_half(std::ranges::max(run, {}, [](float x) { return std::abs(x); }) / -limit));
  for (float& x : run) x = scale == 0 ? 0 : std::clamp(std::nearbyint(x / scale), -limit, limit - 1) * scale;
}

/// F16 is left exact, so that the reference can be held to an outside F32 run.
void round_heads(std::span<float> heads, size_t size, CacheType type) {
  if (type == CacheType::bf16) {
    for (float& value : heads) value = from_brain_float(to_brain_float(value));
  } else if (type != CacheType::f16) {
    for (; !heads.empty(); heads = heads.subspan(size)) {
      for (size_t first = 0; first < size; first += cache_run) {
        round_run(heads.subspan(first, std::min(cache_run, size - first)), type == CacheType::q8_0 ? 128 : 8);
      }
    }
  }
}

/// The keys, and after them the values, at an index of the row's sequence.
float* stored_token(const StreamView& view, const StreamShape& shape, size_t row, size_t index) {
  return reinterpret_cast<float*>(view.block(row, index / page_tokens)) +
         index % page_tokens * shape.key_heads * (shape.key_size + shape.value_size);
}

std::span<float> fixed_state(const Stream& stream, const Bindings& bindings, size_t row) {
  const StreamView view(stream, bindings);
  const std::span state(reinterpret_cast<float*>(view.block(row)), stream.shape.fixed_floats);
  if (view.place(row).index == 0) std::ranges::fill(state, 0.0F);
  return state;
}

}  // namespace

void Interpreter::operator()(const Embed& op) const {
  for (size_t index = 0; index < count(op.ids); ++index) {
    const Floats entry = weight_row(op.table, static_cast<size_t>(row<int32_t>(op.ids, index)[0]));
    std::ranges::transform(entry, row(op.output, index).begin(), [&](float value) { return value * op.scale; });
  }
}

void Interpreter::operator()(const Norm& op) const {
  const Floats weight = floats_of(op.weight);
  const Floats bias = floats_of(op.bias);
  const size_t group_size = op.input.width / op.groups;
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<float> output = row(op.output, index);
    std::ranges::copy(row(op.input, index), output.begin());
    for (size_t group = 0; group < op.groups; ++group) {
      normalize(output.subspan(group * group_size, group_size), op.kind, op.epsilon);
    }
    for (size_t column = 0; column < output.size(); ++column) {
      output[column] = static_cast<float>(or_zero(row(op.residual, index), column) + output[column] * weight[column] +
                                          or_zero(bias, column));
    }
  }
}

void Interpreter::operator()(const Linear& op) const {
  for (const Projection& projection : op.projections) {
    const Floats bias = floats_of(projection.bias);
    for (size_t column = 0; column < projection.output.width; ++column) {
      const Floats weights = weight_row(projection.weight, column);
      for (size_t index = 0; index < count(op.input); ++index) {
        const double sum = dot(row(op.input, index), weights.data()) + or_zero(bias, column);
        row(projection.output, index)[column] =
            static_cast<float>(or_zero(row(projection.residual, index), column) + activate(projection.activation, sum));
      }
    }
  }
}

void Interpreter::operator()(const GatedLinear& op) const {
  for (size_t column = 0; column < op.output.width; ++column) {
    const Floats gate = weight_row(op.gate, column);
    const Floats up = weight_row(op.up, column);
    for (size_t index = 0; index < count(op.input); ++index) {
      const std::span<const float> input = row(op.input, index);
      row(op.output, index)[column] =
          static_cast<float>(gated(op.activation, dot(input, gate.data()), dot(input, up.data())));
    }
  }
}

void Interpreter::operator()(const HeadLinear& op) const {
  const size_t size = op.weight->columns();
  for (size_t column = 0; column < op.output.width; ++column) {
    const Floats weights = weight_row(op.weight, column);
    for (size_t index = 0; index < count(op.input); ++index) {
      const auto head = row(op.input, index).subspan(column / op.weight->shape[1] * size, size);
      row(op.output, index)[column] = static_cast<float>(dot(head, weights.data()));
    }
  }
}

void Interpreter::operator()(const RopeAngles& op) const {
  for (size_t index = 0; index < count(op.output); ++index) {
    const std::span<float> output = row(op.output, index);
    for (size_t pair = 0; pair < op.frequencies.size(); ++pair) {
      // In single precision, as models were trained.
      const float angle = static_cast<float>(row<int32_t>(op.positions, index)[0]) * op.frequencies[pair];
      output[pair] = std::cos(angle) * op.magnitude;
      output[op.frequencies.size() + pair] = std::sin(angle) * op.magnitude;
    }
  }
}

void Interpreter::operator()(const StoreKeys& op) const {
  const StreamView view(op.stream, bindings_);
  const Floats query_norm = floats_of(op.query_norm);
  const Floats key_norm = floats_of(op.key_norm);
  for (size_t index = 0; index < count(op.queries); ++index) {
    std::ranges::copy(row(op.queries, index), row(op.output, index).begin());
    normalize_and_rotate(op, row(op.output, index), query_norm, row(op.angles, index));
    if (!op.keys) continue;
    float* stored = stored_token(view, op.stream.shape, index, static_cast<size_t>(view.place(index).index));
    std::ranges::copy(row(op.keys, index), stored);
    normalize_and_rotate(op, {stored, op.keys.width}, key_norm, row(op.angles, index));
    std::ranges::copy(row(op.values, index), stored + op.keys.width);
    const StreamShape& shape = op.stream.shape;
    round_heads({stored, op.keys.width}, shape.key_size, shape.types.keys);
    round_heads({stored + op.keys.width, op.values.width}, shape.value_size, shape.types.values);
  }
}

void Interpreter::operator()(const Attention& op) const {
  const StreamView view(op.stream, bindings_);
  const StreamShape& shape = op.stream.shape;
  const size_t heads = op.queries.width / shape.key_size;
  const Floats sinks = floats_of(op.sinks);
  for (size_t index = 0; index < count(op.queries); ++index) {
    for (size_t head = 0; head < heads; ++head) {
      const size_t key_head = head / (heads / shape.key_heads);
      const auto query = row(op.queries, index).subspan(head * shape.key_size, shape.key_size);
      std::vector<double> scores;
      std::vector<const float*> values;
      for (size_t key = view.key_begin(index); key < view.key_end(index); ++key) {
        const float* stored = stored_token(view, shape, index, key);
        const double score = op.scale * dot(query, stored + key_head * shape.key_size);
        scores.push_back(op.cap > 0 ? op.cap * std::tanh(score / op.cap) : score);
        values.push_back(stored + shape.key_heads * shape.key_size + key_head * shape.value_size);
      }
      if (op.sinks) scores.push_back(sinks[head]);
      const std::vector<double> shares = softmax(std::move(scores));
      for (size_t column = 0; column < shape.value_size; ++column) {
        double sum = 0;
        for (size_t key = 0; key < values.size(); ++key) sum += shares[key] * values[key][column];
        row(op.output, index)[head * shape.value_size + column] = static_cast<float>(sum);
      }
    }
  }
}

void Interpreter::operator()(const Route& op) const {
  const Floats bias = floats_of(op.bias);
  for (size_t index = 0; index < count(op.logits); ++index) {
    std::vector<double> merits(row(op.logits, index).begin(), row(op.logits, index).end());
    std::vector<double> scores = softmax(merits);
    for (size_t expert = 0; op.scores == RouteScores::sigmoid && expert < merits.size(); ++expert) {
      scores[expert] = activate(Activation::sigmoid, merits[expert]);
      merits[expert] = scores[expert] + or_zero(bias, expert);
    }
    const std::vector<size_t> chosen = choose_best(merits, experts_of_best_groups(op, merits), op.count);
    double total = 1e-20;
    for (const size_t expert : chosen) total += scores[expert];
    for (size_t rank = 0; rank < op.count; ++rank) {
      row<int32_t>(op.choices, index)[rank] = static_cast<int32_t>(chosen[rank]);
      row(op.shares, index)[rank] = static_cast<float>(op.scale * scores[chosen[rank]] / (op.normalize ? total : 1));
    }
  }
}

void Interpreter::operator()(const Experts& op) const {
  const Floats gate_bias = floats_of(op.gate_bias);
  const Floats up_bias = floats_of(op.up_bias);
  const Floats down_bias = floats_of(op.down_bias);
  const auto project = [](std::span<const float> input, const Weight& weight, const Floats& bias, size_t line) {
    return dot(input, weight_row(weight, line).data()) + or_zero(bias, line);
  };
  Floats hidden(op.down->columns());
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> input = row(op.input, index);
    const std::span<float> output = row(op.output, index);
    std::ranges::fill(output, 0.0F);
    std::ranges::copy(row(op.residual, index), output.begin());
    for (size_t choice = 0; choice < op.choices.width; ++choice) {
      const auto expert = static_cast<size_t>(row<int32_t>(op.choices, index)[choice]);
      for (size_t column = 0; column < hidden.size(); ++column) {
        const size_t line = expert * hidden.size() + column;
        const double up = project(input, op.up, up_bias, line);
        hidden[column] = static_cast<float>(op.gate ? gated(op.activation, project(input, op.gate, gate_bias, line), up)
                                                    : activate(op.activation, up));
      }
      for (size_t column = 0; column < output.size(); ++column) {
        const double down = project(hidden, op.down, down_bias, expert * output.size() + column);
        output[column] += static_cast<float>(row(op.shares, index)[choice] * down);
      }
    }
  }
}

void Interpreter::operator()(const CausalConvolution& op) const {
  const Floats weight = floats_of(op.weight);
  const Floats bias = floats_of(op.bias);
  const size_t taps = op.weight->columns();
  const size_t width = op.input.width;
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<float> state = fixed_state(op.stream, bindings_, index);
    Floats window(state.begin(), state.end());
    std::ranges::copy(row(op.input, index), std::back_inserter(window));
    for (size_t column = 0; column < width; ++column) {
      double sum = or_zero(bias, column);
      for (size_t tap = 0; tap < taps; ++tap) sum += double{weight[column * taps + tap]} * window[tap * width + column];
      row(op.output, index)[column] = static_cast<float>(activate(op.activation, sum));
    }
    std::ranges::copy(std::span(window).subspan(width), state.begin());
  }
}

void Interpreter::operator()(const SelectiveScan& op) const {
  const Floats step_bias = floats_of(op.step_bias);
  const Floats decay = floats_of(op.decay);
  const Floats skip = floats_of(op.skip);
  const size_t heads = op.steps.width;
  const size_t width = op.output.width;
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> input = row(op.input, index);
    const std::span<float> states = fixed_state(op.stream, bindings_, index);
    for (size_t column = 0; column < width; ++column) {
      const size_t head = column / (width / heads);
      const float* b = &input[width + head / (heads / op.groups) * op.state_size];
      const float* c = b + op.groups * op.state_size;
      const double step = softplus(row(op.steps, index)[head] + step_bias[head]);
      const std::span<float> state = states.subspan(column * op.state_size, op.state_size);
      for (size_t cell = 0; cell < state.size(); ++cell) {
        state[cell] = static_cast<float>(state[cell] * std::exp(step * decay[head]) + step * input[column] * b[cell]);
      }
      row(op.output, index)[column] = static_cast<float>(dot(state, c) + skip[head] * input[column]);
    }
  }
}

void Interpreter::operator()(const DeltaRule& op) const {
  const Floats step_bias = floats_of(op.step_bias);
  const Floats decay = floats_of(op.decay);
  const size_t heads = op.steps.width;
  const size_t keys_width = op.key_heads * op.key_size;
  const auto unit = [](std::span<const float> head) { return 1 / std::sqrt(dot(head, head.data()) + delta_epsilon); };
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> input = row(op.input, index);
    const std::span<float> states = fixed_state(op.stream, bindings_, index);
    for (size_t column = 0; column < op.output.width; ++column) {
      const size_t head = column / (op.output.width / heads);
      const size_t key_head = op.is_tiled ? head % op.key_heads : head / (heads / op.key_heads);
      const auto query = input.subspan(key_head * op.key_size, op.key_size);
      const auto key = input.subspan(keys_width + key_head * op.key_size, op.key_size);
      const std::span<float> state = states.subspan(column * op.key_size, op.key_size);
      const double kept = std::exp(softplus(row(op.steps, index)[head] + step_bias[head]) * decay[head]);
      const double recalled = kept * unit(key) * dot(key, state.data());
      const double change = row(op.rates, index)[head] * (input[2 * keys_width + column] - recalled) * unit(key);
      for (size_t cell = 0; cell < state.size(); ++cell)
        state[cell] = static_cast<float>(state[cell] * kept + key[cell] * change);
      row(op.output, index)[column] =
          static_cast<float>(dot(query, state.data()) * unit(query) / std::sqrt(op.key_size));
    }
  }
}

void Interpreter::operator()(const SelectColumns& op) const {
  for (size_t index = 0; index < count(op.output); ++index) {
    auto next = row(op.output, index).begin();
    for (size_t group = 0; group < op.groups; ++group) {
      for (const auto& [input, first, width] : op.parts)
        next = std::ranges::copy(row(input, index).subspan(group * (input.width / op.groups) + first, width), next).out;
    }
  }
}

void Interpreter::operator()(const SelectRows& op) const {
  for (size_t index = 0; index < count(op.rows); ++index) {
    const auto source = static_cast<size_t>(row<int32_t>(op.rows, index)[0]);
    std::ranges::copy(row(op.input, source), row(op.output, index).begin());
  }
}

void Interpreter::operator()(const Activate& op) const {
  std::ranges::transform(all(op.input), all(op.output).begin(),
                         [&](float x) { return static_cast<float>(op.scale * activate(op.activation, x)); });
}

void Interpreter::operator()(const SoftCap& op) const {
  std::ranges::transform(all(op.input), all(op.output).begin(),
                         [&](float x) { return op.cap * std::tanh(x / op.cap); });
}

void Interpreter::operator()(const Combine& op) const {
  for (size_t index = 0; index < all(op.left).size(); ++index) {
    const float left = all(op.left)[index];
    const float right = all(op.right)[index / (op.left.width / op.right.width)];
    all(op.output)[index] = op.arithmetic == Arithmetic::add ? left + right : left * right;
  }
}

void Interpreter::operator()(const Largest& op) const {
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> values = row(op.input, index);
    std::vector<int32_t> columns(values.size());
    std::iota(columns.begin(), columns.end(), 0);
    std::ranges::stable_sort(columns, [&](int32_t left, int32_t right) {
      return std::isnan(values[left]) ? !std::isnan(values[right]) : values[left] > values[right];
    });
    columns.resize(op.count);
    std::ranges::sort(columns);
    for (size_t place = 0; place < op.count; ++place) {
      row<int32_t>(op.output, index)[place] = columns[place];
      row(op.output, index)[op.count + place] = values[columns[place]];
    }
  }
}

}  // namespace puna::reference
