#include <cmath>

#include "backends/vulkan/encoder.h"

namespace puna::vulkan {
namespace {

struct Mapping {
  Activation activation = Activation::none;
  float before = 1;
  float after = 1;
  float least = -INFINITY;
  float most = INFINITY;
};

void map(Encoder& encoder, const Value& input, const Value& output, const Mapping& mapping) {
  encoder.dispatch_elements("map",
                            MapArguments{encoder.read(input), encoder.write(output), encoder.elements(output),
                                         mapping.before, mapping.after, mapping.least, mapping.most},
                            {to_uint(mapping.activation)});
}

}  // namespace

void encode(const Norm& op, Encoder& encoder) {
  encoder.dispatch("norm",
                   NormArguments{encoder.read(op.input), encoder.vector(op.weight), encoder.vector(op.bias),
                                 encoder.read(op.residual), encoder.write(op.output),
                                 to_uint(op.input.width / op.groups), op.kind == NormKind::layer ? 1U : 0U, op.epsilon},
                   {op.groups, encoder.rows(op.input)});
}

void encode(const Blend& op, Encoder& encoder) {
  const size_t size = op.input.width / op.runs;
  encoder.dispatch_elements(
      "blend", BlendArguments{encoder.read(op.input), encoder.read(op.shares), encoder.read(op.residual),
                              encoder.write(op.output), encoder.elements(op.output), to_uint(size), to_uint(op.runs),
                              to_uint(op.output.width / size), op.scale, op.offset});
}

void encode(const SelectColumns& op, Encoder& encoder) {
  size_t done = 0;
  for (const auto& [input, first, width] : op.parts) {
    encoder.dispatch_elements("copy", CopyArguments{.source = encoder.read(input) + first * sizeof(float),
                                                    .result = encoder.write(op.output) + done * sizeof(float),
                                                    .count = to_uint(encoder.rows(op.output) * op.groups * width),
                                                    .width = to_uint(width),
                                                    .source_stride = to_uint(input.width / op.groups),
                                                    .result_stride = to_uint(op.output.width / op.groups)});
    done += width;
  }
}

void encode(const SelectRows& op, Encoder& encoder) {
  const uint width = to_uint(op.output.width);
  encoder.dispatch_elements("copy",
                            CopyArguments{encoder.read(op.input), encoder.read(op.rows), encoder.write(op.output),
                                          encoder.elements(op.output), width, width, width});
}

void encode(const Activate& op, Encoder& encoder) {
  map(encoder, op.input, op.output, {.activation = op.activation, .after = op.scale});
}
void encode(const SoftCap& op, Encoder& encoder) {
  map(encoder, op.input, op.output, {Activation::tanh, 1 / op.cap, op.cap});
}
void encode(const Clamp& op, Encoder& encoder) {
  map(encoder, op.input, op.output, {.least = op.least, .most = op.most});
}

void encode(const Combine& op, Encoder& encoder) {
  encoder.dispatch_elements(
      "combine", CombineArguments{.left = encoder.read(op.left),
                                  .right = op.constant ? encoder.vector(op.constant) : encoder.read(op.right),
                                  .result = encoder.write(op.output),
                                  .count = encoder.elements(op.output),
                                  .run = op.constant ? 1 : to_uint(op.left.width / op.right.width),
                                  .period = op.constant ? to_uint(op.left.width) : UINT32_MAX,
                                  .arithmetic = to_uint(op.arithmetic)});
}

}  // namespace puna::vulkan
