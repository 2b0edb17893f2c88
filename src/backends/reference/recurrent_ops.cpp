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
      const double step = softplus(row(op.steps, index)[head] + step_bias[head]);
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

}  // namespace puna::reference
