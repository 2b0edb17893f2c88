// The ops with a fixed state for each sequence. They go through its tokens in order, and its columns side by side.
#include "backends/cuda/kernels/common.h"

namespace puna::cuda {
namespace {

/// The first row whose sequence is at least this one. A step has its sequences in order.
PUNA_DEVICE int first_row(const StreamBlocks& blocks, int sequence) {
  int low = 0;
  for (int high = blocks.tokens; low < high;) {
    const int middle = (low + high) / 2;
    if (blocks.places[middle].sequence < sequence) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

PUNA_KERNEL(convolve, ConvolveArguments, 128, 1) {
  take_turn();
  const auto column = static_cast<int>(element_index());
  const int first = first_row(arguments.blocks, block_y());
  const int count = first_row(arguments.blocks, block_y() + 1) - first;
  if (count == 0 || column >= arguments.width) return;
  const int kept = arguments.taps - 1;
  const bool is_fresh = arguments.blocks.places[first].index == 0;
  float* state = reinterpret_cast<float*>(find_block(arguments.blocks, block_y(), 0)) + column;
  // Counted from the first of the rows that the state keeps.
  const auto input = [&](int row) {
    if (row >= kept) return arguments.input[times(first + row - kept, arguments.width) + column];
    return is_fresh ? 0 : state[times(row, arguments.width)];
  };
  for (int row = 0; row < count; ++row) {
    float sum = or_zero(arguments.bias, column);
    for (int tap = 0; tap <= kept; ++tap)
      sum += arguments.weight[times(column, arguments.taps) + tap] * input(row + tap);
    arguments.output[times(first + row, arguments.width) + column] = activate(arguments.activation, sum);
  }
  for (int row = 0; row < kept; ++row) state[times(row, arguments.width)] = input(count + row);
}

PUNA_KERNEL(scan, ScanArguments, 128, 1) {
  take_turn();
  constexpr int most_cells = ScanArguments::most_state_size / warp_lanes;
  const int column = block_x() * block_warps() + warp_index();
  const int first = first_row(arguments.blocks, block_y());
  const int end = first_row(arguments.blocks, block_y() + 1);
  if (first == end || column >= arguments.width) return;
  const int size = arguments.state_size;
  const int head = column / (arguments.width / arguments.heads);
  const int b_offset = arguments.width + head / (arguments.heads / arguments.groups) * size;
  const int c_offset = b_offset + arguments.groups * size;
  const bool is_fresh = arguments.blocks.places[first].index == 0;
  float* state = reinterpret_cast<float*>(find_block(arguments.blocks, block_y(), 0)) + times(column, size);
  float cells[most_cells];
  const auto for_each_cell = [&](const auto& visit) {
    PUNA_UNROLL
    for (int index = 0; index < most_cells; ++index) {
      if (const int cell = index * warp_lanes + lane_index(); cell < size) visit(cells[index], cell);
    }
  };
  for_each_cell([&](float& value, int cell) { value = is_fresh ? 0 : state[cell]; });
  for (int row = first; row < end; ++row) {
    const float* input = arguments.input + times(row, arguments.width + 2 * arguments.groups * size);
    const float raw_step = arguments.steps[times(row, arguments.heads) + head] + arguments.step_bias[head];
    const float step = fmaxf(raw_step, 0) + log1pf(expf(-fabsf(raw_step)));
    const float decay = expf(step * arguments.decay[head]);
    float sum = 0;
    for_each_cell([&](float& value, int cell) {
      value = value * decay + step * input[column] * input[b_offset + cell];
      sum += value * input[c_offset + cell];
    });
    sum = warp_sum(sum) + arguments.skip[head] * input[column];
    if (lane_index() == 0) arguments.output[times(row, arguments.width) + column] = sum;
  }
  for_each_cell([&](float& value, int cell) { state[cell] = value; });
}

}  // namespace puna::cuda
