// The ops with a fixed stream.
#include "backends/cuda/encoder.h"

namespace puna::cuda {
namespace {

/// So many threads for each column of each sequence.
LaunchShape for_columns(const Value& output, size_t column_threads, const Encoder& encoder) {
  constexpr size_t threads = 128;
  return {.x = divide_up(output.width * column_threads, threads), .y = encoder.rows().sequences, .threads = threads};
}

}  // namespace

void encode(const CausalConvolution& op, Encoder& encoder) {
  encoder.launch(ConvolveArguments{.blocks = encoder.blocks(op.stream),
                                   .input = encoder.at(op.input),
                                   .weight = encoder.weights.vector(op.weight),
                                   .bias = encoder.weights.vector(op.bias),
                                   .output = encoder.at(op.output),
                                   .width = to_int(op.input.width),
                                   .taps = to_int(op.weight->columns()),
                                   .activation = op.activation},
                 for_columns(op.output, 1, encoder));
}

void encode(const SelectiveScan& op, Encoder& encoder) {
  encoder.launch(ScanArguments{.blocks = encoder.blocks(op.stream),
                               .input = encoder.at(op.input),
                               .steps = encoder.at(op.steps),
                               .step_bias = encoder.weights.vector(op.step_bias),
                               .decay = encoder.weights.vector(op.decay),
                               .skip = encoder.weights.vector(op.skip),
                               .output = encoder.at(op.output),
                               .width = to_int(op.output.width),
                               .heads = to_int(op.steps.width),
                               .groups = to_int(op.groups),
                               .state_size = to_int(op.state_size),
                               .is_by_cell = op.decay->elements() != op.steps.width,
                               .least_step = op.least_step},
                 for_columns(op.output, warp_lanes, encoder));
}

void encode(const DeltaRule& op, Encoder& encoder) {
  encoder.launch(DeltaArguments{.blocks = encoder.blocks(op.stream),
                                .input = encoder.at(op.input),
                                .steps = encoder.at(op.steps),
                                .rates = encoder.at(op.rates),
                                .step_bias = encoder.weights.vector(op.step_bias),
                                .decay = encoder.weights.vector(op.decay),
                                .output = encoder.at(op.output),
                                .width = to_int(op.output.width),
                                .heads = to_int(op.rates.width),
                                .key_heads = to_int(op.key_heads),
                                .key_size = to_int(op.key_size),
                                .is_tiled = op.is_tiled,
                                .is_by_cell = op.steps.width != op.rates.width},
                 for_columns(op.output, warp_lanes, encoder));
}

void encode(const KeyValueScan& op, Encoder& encoder) {
  encoder.launch(
      KeyValueScanArguments{encoder.blocks(op.stream), encoder.at(op.queries), encoder.at(op.keys),
                            encoder.at(op.values), encoder.at(op.steps), encoder.at(op.erased), encoder.at(op.rates),
                            encoder.at(op.output), to_int(op.output.width), to_int(op.output.width / op.heads)},
      for_columns(op.output, warp_lanes, encoder));
}

void encode(const Summarize& op, Encoder& encoder) {
  encoder.launch(SummarizeArguments{encoder.blocks(op.stream), encoder.at(op.values), encoder.at(op.scores),
                                    encoder.weights.vector(op.bias), encoder.at(op.output), to_int(op.output.width),
                                    to_int(op.bias->rows()), op.overlaps},
                 for_columns(op.output, 1, encoder));
}

}  // namespace puna::cuda
