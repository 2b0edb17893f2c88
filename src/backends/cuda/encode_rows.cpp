// The ops that take each row on its own.
#include "backends/cuda/encoder.h"

namespace puna::cuda {
namespace {

void map_elements(Encoder& encoder, const Value& input, const Value& output, MapArguments arguments) {
  arguments.left = encoder.at(input);
  arguments.output = encoder.at(output);
  arguments.count = encoder.rows(output) * output.width;
  encoder.launch_elements(arguments);
}

}  // namespace

void encode(const Embed& op, Encoder& encoder) {
  const Matrix table = encoder.weights.matrix(op.table);
  encoder.launch(EmbedArguments{table, encoder.at<int32_t>(op.ids), op.scale, encoder.at(op.output)},
                 {.x = encoder.rows(op.output), .threads = threads_for(divide_up(op.output.width, slice_columns), 256)},
                 table.format);
}

void encode(const Norm& op, Encoder& encoder) {
  const size_t size = op.input.width / op.groups;
  const size_t rows = encoder.rows(op.input);
  // A few rows must be quick, and many should leave room for each other.
  const size_t threads = threads_for(size, rows * op.groups <= encoder.multiprocessors() ? 1024 : 256);
  encoder.launch(NormArguments{.input = encoder.at(op.input),
                               .weight = encoder.weights.vector(op.weight),
                               .bias = encoder.weights.vector(op.bias),
                               .residual = encoder.at(op.residual),
                               .output = encoder.at(op.output),
                               .width = to_int(op.input.width),
                               .group_size = to_int(size),
                               .kind = op.kind,
                               .epsilon = op.epsilon},
                 {.x = rows, .y = op.groups, .threads = threads, .shared_bytes = gather_bytes});
}

void encode(const RopeAngles& op, Encoder& encoder) {
  if (op.frequencies.empty()) return;
  encoder.launch(AnglesArguments{encoder.at<int32_t>(op.positions), encoder.weights.constants(op.frequencies),
                                 encoder.at(op.output), to_int(op.frequencies.size()), op.magnitude, op.lag},
                 {.x = encoder.rows(op.output), .threads = threads_for(op.frequencies.size(), 256)});
}

void encode(const Rotate& op, Encoder& encoder) {
  encoder.launch_elements(RotateArguments{.input = encoder.at(op.input),
                                          .angles = encoder.at(op.angles),
                                          .output = encoder.at(op.output),
                                          .count = encoder.rows(op.input) * op.input.width,
                                          .width = op.input.width,
                                          .head_size = to_int(op.input.width / op.heads),
                                          .pairs = to_int(op.angles.width / 2)});
}

void encode(const Sinkhorn& op, Encoder& encoder) {
  encoder.launch(
      SinkhornArguments{encoder.at(op.input), encoder.at(op.output), to_int(op.side), to_int(op.rounds), op.epsilon},
      {.x = encoder.rows(op.input), .threads = warp_lanes});
}

void encode(const Blend& op, Encoder& encoder) {
  encoder.launch_elements(BlendArguments{.input = encoder.at(op.input),
                                         .shares = encoder.at(op.shares),
                                         .residual = encoder.at(op.residual),
                                         .output = encoder.at(op.output),
                                         .count = encoder.rows(op.output) * op.output.width,
                                         .size = op.input.width / op.runs,
                                         .sources = op.runs,
                                         .targets = op.shares.width / op.runs,
                                         .scale = op.scale,
                                         .offset = op.offset});
}

void encode(const Route& op, Encoder& encoder) {
  encoder.launch(RouteArguments{encoder.at(op.logits), encoder.at<int32_t>(op.choices), encoder.at(op.shares),
                                to_int(op.logits.width), to_int(op.count), op.normalize, op.scores,
                                encoder.weights.vector(op.bias), to_int(op.groups), to_int(op.used_groups), op.scale,
                                encoder.at(op.given)},
                 {.x = encoder.rows(op.logits), .threads = warp_lanes});
}

void encode(const SelectColumns& op, Encoder& encoder) {
  size_t done = 0;
  for (const auto& [input, first, width] : op.parts) {
    encoder.launch_elements(CopyRunsArguments{.input = encoder.at(input, first),
                                              .output = encoder.at(op.output, std::exchange(done, done + width)),
                                              .input_stride = input.width / op.groups,
                                              .output_stride = op.output.width / op.groups,
                                              .width = width,
                                              .count = encoder.rows(input) * op.groups * width});
  }
}

void encode(const SelectRows& op, Encoder& encoder) {
  encoder.launch(SelectArguments{encoder.at(op.input), encoder.at<int32_t>(op.rows), encoder.at(op.output),
                                 to_int(op.input.width)},
                 {.x = encoder.rows(op.rows), .threads = threads_for(op.input.width, 1024)});
}

void encode(const Activate& op, Encoder& encoder) {
  map_elements(encoder, op.input, op.output, {.activation = op.activation, .outer = op.scale});
}

void encode(const SoftCap& op, Encoder& encoder) {
  map_elements(encoder, op.input, op.output, {.activation = Activation::tanh, .inner = 1 / op.cap, .outer = op.cap});
}

void encode(const Clamp& op, Encoder& encoder) {
  encoder.launch_elements(ClampArguments{encoder.at(op.input), encoder.at(op.output),
                                         encoder.rows(op.output) * op.output.width, op.least, op.most});
}

void encode(const Combine& op, Encoder& encoder) {
  map_elements(encoder, op.left, op.output,
               {.right = op.right ? encoder.at(op.right) : encoder.weights.vector(op.constant),
                .arithmetic = op.arithmetic,
                .right_span = op.right ? op.left.width / op.right.width : 1,
                .right_count = op.right ? SIZE_MAX : op.left.width});
}

void encode(const Largest& op, Encoder& encoder) {
  encoder.launch(
      LargestArguments{encoder.at(op.input), to_int(op.input.width), to_int(op.count), encoder.at<int32_t>(op.output)},
      {.x = encoder.rows(op.input),
       .threads = LargestArguments::threads,
       .shared_bytes = LargestArguments::shared_bytes});
}

}  // namespace puna::cuda
