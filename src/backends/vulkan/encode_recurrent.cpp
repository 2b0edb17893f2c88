#include <algorithm>

#include "backends/vulkan/encoder.h"

namespace puna::vulkan {
namespace {

/// See recurrence.glsl.
template <typename Arguments>
void walk(Encoder& encoder, std::string_view shader, const Arguments& arguments, size_t state_size,
          bool decays_by_cell) {
  const uint team = std::min(encoder.card().subgroup_size, state_size > 16 ? 8U : 4U);
  encoder.dispatch(shader, arguments, {divide_up(size_t{arguments.width} * team, threads), encoder.sequences()},
                   {to_uint(state_size), team, decays_by_cell ? 1U : 0U});
}

}  // namespace

void encode(const CausalConvolution& op, Encoder& encoder) {
  encoder.dispatch("convolve",
                   ConvolveArguments{encoder.write(op.stream), encoder.read(op.input), encoder.vector(op.weight),
                                     encoder.vector(op.bias), encoder.write(op.output), encoder.rows(op.input),
                                     to_uint(op.input.width)},
                   {divide_up(op.input.width, threads), encoder.sequences()},
                   {to_uint(op.weight->columns()), to_uint(op.activation)});
}

void encode(const SelectiveScan& op, Encoder& encoder) {
  walk(encoder, "scan",
       ScanArguments{encoder.write(op.stream), encoder.read(op.input), encoder.read(op.steps),
                     encoder.vector(op.step_bias), encoder.vector(op.decay), encoder.vector(op.skip),
                     encoder.write(op.output), encoder.rows(op.input), to_uint(op.output.width),
                     to_uint(op.steps.width), to_uint(op.groups), op.least_step},
       op.state_size, op.decay->elements() != op.steps.width);
}

void encode(const DeltaRule& op, Encoder& encoder) {
  walk(encoder, "delta",
       DeltaArguments{encoder.write(op.stream), encoder.read(op.input), encoder.read(op.steps), encoder.read(op.rates),
                      encoder.vector(op.step_bias), encoder.vector(op.decay), encoder.write(op.output),
                      encoder.rows(op.input), to_uint(op.output.width), to_uint(op.rates.width), to_uint(op.key_heads),
                      op.is_tiled ? 1U : 0U},
       op.key_size, op.steps.width != op.rates.width);
}

}  // namespace puna::vulkan
