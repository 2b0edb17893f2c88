// The ops with a fixed stream.
#include "backends/host_memory.h"
#include "backends/reference/interpreter.h"
#include "backends/reference/maths.h"

namespace puna::reference {
namespace {

std::span<float> fixed_state(const Stream& stream, const Bindings& bindings, size_t row) {
  const StreamView view(stream, bindings);
  const std::span state(reinterpret_cast<float*>(view.block(row)), stream.shape.fixed_floats);
  if (view.place(row).index == 0) std::ranges::fill(state, 0.0F);
  return state;
}

}  // namespace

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
      const double step = std::max<double>(softplus(row(op.steps, index)[head] + step_bias[head]), op.least_step);
      const std::span<float> state = states.subspan(column * op.state_size, op.state_size);
      for (size_t cell = 0; cell < state.size(); ++cell) {
        const float own_decay = decay[decay.size() == heads ? head : head * op.state_size + cell];
        state[cell] = static_cast<float>(state[cell] * std::exp(step * own_decay) + step * input[column] * b[cell]);
      }
      row(op.output, index)[column] = static_cast<float>(dot(state, c) + skip[head] * input[column]);
    }
  }
}

void Interpreter::operator()(const DeltaRule& op) const {
  const Floats step_bias = floats_of(op.step_bias);
  const Floats decay = floats_of(op.decay);
  const size_t heads = op.rates.width;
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
      for (size_t cell = 0; cell < state.size(); ++cell) {
        const size_t step = op.steps.width == heads ? head : head * op.key_size + cell;
        state[cell] *=
            static_cast<float>(std::exp(softplus(row(op.steps, index)[step] + step_bias[step]) * decay[head]));
      }
      const double recalled = unit(key) * dot(key, state.data());
      const double change = row(op.rates, index)[head] * (input[2 * keys_width + column] - recalled) * unit(key);
      for (size_t cell = 0; cell < state.size(); ++cell)
        state[cell] = static_cast<float>(state[cell] + key[cell] * change);
      row(op.output, index)[column] =
          static_cast<float>(dot(query, state.data()) * unit(query) / std::sqrt(op.key_size));
    }
  }
}

void Interpreter::operator()(const KeyValueScan& op) const {
  const size_t size = op.output.width / op.heads;
  for (size_t index = 0; index < count(op.output); ++index) {
    const std::span<float> states = fixed_state(op.stream, bindings_, index);
    for (size_t column = 0; column < op.output.width; ++column) {
      const auto head = [&](const Value& value) {
        return value ? row(value, index).subspan(column / size * size, size) : std::span<float>();
      };
      const std::span<float> state = states.subspan(column * size, size);
      const std::span<const float> erased = head(op.erased);
      const double length = std::max<double>(std::sqrt(dot(erased, erased.data())), least_erased_length);
      const double recalled = dot(erased, state.data()) / length;
      const double before = dot(head(op.queries), state.data());
      for (size_t cell = 0; cell < size; ++cell) {
        state[cell] = static_cast<float>(std::exp(-head(op.steps)[cell]) * state[cell] -
                                         or_zero(head(op.rates), cell) * or_zero(erased, cell) / length * recalled +
                                         head(op.keys)[cell] * row(op.values, index)[column]);
      }
      row(op.output, index)[column] = static_cast<float>(op.erased ? dot(head(op.queries), state.data()) : before);
    }
  }
}

void Interpreter::operator()(const Summarize& op) const {
  const size_t width = op.values.width;
  const size_t ahead = width - op.output.width;
  for (size_t index = 0; index < count(op.output); ++index) {
    const std::span<float> state = fixed_state(op.stream, bindings_, index);
    const auto token = static_cast<size_t>(StreamView(op.stream, bindings_).place(index).index);
    const Floats bias = weight_row(op.bias, token % op.bias->rows());
    for (size_t column = width; column-- > 0;) {
      float& mean = state[2 * column];
      float& log_weight = state[2 * column + 1];
      if (token % op.bias->rows() == 0) {
        const bool inherits = op.overlaps && column >= ahead && token > 0;
        mean = inherits ? state[2 * (column - ahead)] : 0;
        log_weight = inherits ? state[2 * (column - ahead) + 1] : -INFINITY;
      }
      const double score = row(op.scores, index)[column] + bias[column];
      mean = static_cast<float>(
          std::lerp(mean, row(op.values, index)[column], activate(Activation::sigmoid, score - log_weight)));
      log_weight = static_cast<float>(score + softplus(log_weight - score));
      if (column >= ahead) row(op.output, index)[column - ahead] = mean;
    }
  }
}

}  // namespace puna::reference
