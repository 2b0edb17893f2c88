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

/// A column of a state, spread over the registers of a warp.
class Cells {
 public:
  PUNA_DEVICE Cells(const StreamBlocks& blocks, int first_row, int column, int size)
      : state_(reinterpret_cast<float*>(find_block(blocks, block_y(), 0)) + times(column, size)), size_(size) {
    const bool is_fresh = blocks.places[first_row].index == 0;
    for_each([&](float& value, int cell) { value = is_fresh ? 0 : state_[cell]; });
  }

  template <typename Visit>
  PUNA_DEVICE void for_each(const Visit& visit) {
    PUNA_UNROLL
    for (int index = 0; index < most_state_size / warp_lanes; ++index) {
      if (const int cell = index * warp_lanes + lane_index(); cell < size_) visit(values_[index], cell);
    }
  }
  PUNA_DEVICE void keep() {
    for_each([&](float& value, int cell) { state_[cell] = value; });
  }

 private:
  float* state_;
  int size_;
  float values_[most_state_size / warp_lanes];
};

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
  const int column = block_x() * block_warps() + warp_index();
  const int first = first_row(arguments.blocks, block_y());
  const int end = first_row(arguments.blocks, block_y() + 1);
  if (first == end || column >= arguments.width) return;
  const int size = arguments.state_size;
  const int head = column / (arguments.width / arguments.heads);
  const int b_offset = arguments.width + head / (arguments.heads / arguments.groups) * size;
  const int c_offset = b_offset + arguments.groups * size;
  Cells cells(arguments.blocks, first, column, size);
  for (int row = first; row < end; ++row) {
    const float* input = arguments.input + times(row, arguments.width + 2 * arguments.groups * size);
    const float step = fmaxf(softplus(arguments.steps[times(row, arguments.heads) + head] + arguments.step_bias[head]),
                             arguments.least_step);
    const float kept = arguments.is_by_cell ? 0 : expf(step * arguments.decay[head]);
    float sum = 0;
    cells.for_each([&](float& value, int cell) {
      value = value * (arguments.is_by_cell ? expf(step * arguments.decay[times(head, size) + cell]) : kept) +
              step * input[column] * input[b_offset + cell];
      sum += value * input[c_offset + cell];
    });
    sum = warp_sum(sum) + arguments.skip[head] * input[column];
    if (lane_index() == 0) arguments.output[times(row, arguments.width) + column] = sum;
  }
  cells.keep();
}

PUNA_KERNEL(delta, DeltaArguments, 128, 1) {
  take_turn();
  const int column = block_x() * block_warps() + warp_index();
  const int first = first_row(arguments.blocks, block_y());
  const int end = first_row(arguments.blocks, block_y() + 1);
  if (first == end || column >= arguments.width) return;
  const int size = arguments.key_size;
  const int keys_width = arguments.key_heads * size;
  const int head = column / (arguments.width / arguments.heads);
  const int key_head = arguments.is_tiled ? head % arguments.key_heads : head / (arguments.heads / arguments.key_heads);
  Cells cells(arguments.blocks, first, column, size);
  for (int row = first; row < end; ++row) {
    const float* input = arguments.input + times(row, arguments.width + 2 * keys_width);
    const float* query = input + key_head * size;
    const float* key = query + keys_width;
    const auto keep = [&](int step, int width) {
      return expf(softplus(arguments.steps[times(row, width) + step] + arguments.step_bias[step]) *
                  arguments.decay[head]);
    };
    const float kept = arguments.is_by_cell ? 0 : keep(head, arguments.heads);
    float query_squares = 0;
    float key_squares = 0;
    float recalled = 0;
    cells.for_each([&](float& value, int cell) {
      query_squares += query[cell] * query[cell];
      key_squares += key[cell] * key[cell];
      value *= arguments.is_by_cell ? keep(head * size + cell, arguments.heads * size) : kept;
      recalled += value * key[cell];
    });
    const size_t own = times(row, arguments.heads) + head;
    const float key_scale = 1 / sqrtf(warp_sum(key_squares) + delta_epsilon);
    const float change =
        (input[2 * keys_width + column] - warp_sum(recalled) * key_scale) * arguments.rates[own] * key_scale;
    float sum = 0;
    cells.for_each([&](float& value, int cell) {
      value += key[cell] * change;
      sum += value * query[cell];
    });
    sum = warp_sum(sum) / sqrtf((warp_sum(query_squares) + delta_epsilon) * static_cast<float>(size));
    if (lane_index() == 0) arguments.output[times(row, arguments.width) + column] = sum;
  }
  cells.keep();
}

PUNA_KERNEL(scan_keys, KeyValueScanArguments, 128, 1) {
  take_turn();
  const int column = block_x() * block_warps() + warp_index();
  const int first = first_row(arguments.blocks, block_y());
  const int end = first_row(arguments.blocks, block_y() + 1);
  if (first == end || column >= arguments.width) return;
  const bool erases = arguments.erased != nullptr;
  Cells cells(arguments.blocks, first, column, arguments.size);
  for (int row = first; row < end; ++row) {
    const size_t own = times(row, arguments.width) + column;
    const size_t head = own - column % arguments.size;
    float recalled = 0;
    if (erases) {
      float squares = 0;
      cells.for_each([&](float& value, int cell) {
        squares += arguments.erased[head + cell] * arguments.erased[head + cell];
        recalled += arguments.erased[head + cell] * value;
      });
      recalled = warp_sum(recalled) / fmaxf(warp_sum(squares), least_erased_length * least_erased_length);
    }
    float sum = 0;
    cells.for_each([&](float& value, int cell) {
      const float old = value;
      value = old * expf(-arguments.steps[head + cell]) + arguments.keys[head + cell] * arguments.values[own];
      if (erases) value -= arguments.rates[head + cell] * arguments.erased[head + cell] * recalled;
      sum += (erases ? value : old) * arguments.queries[head + cell];
    });
    sum = warp_sum(sum);
    if (lane_index() == 0) arguments.output[own] = sum;
  }
  cells.keep();
}

PUNA_KERNEL(summarize, SummarizeArguments, 128, 1) {
  take_turn();
  const auto column = static_cast<int>(element_index());
  const int first = first_row(arguments.blocks, block_y());
  const int end = first_row(arguments.blocks, block_y() + 1);
  if (first == end || column >= arguments.width) return;
  struct Mean {
    float value;
    float log_weight;
  };
  const Mean empty{0, float_of(negative_infinity)};
  const int own_column = arguments.overlaps ? arguments.width + column : column;
  const int input_width = arguments.overlaps ? 2 * arguments.width : arguments.width;
  Mean* state = reinterpret_cast<Mean*>(find_block(arguments.blocks, block_y(), 0));
  Mean own = state[own_column];
  Mean next = arguments.overlaps && arguments.blocks.places[first].index > 0 ? state[column] : empty;
  for (int row = first; row < end; ++row) {
    const int place = arguments.blocks.places[row].index % arguments.group_tokens;
    if (place == 0) {
      own = next;
      next = empty;
    }
    const auto add = [&](Mean& mean, int from) {
      const size_t index = times(row, input_width) + from;
      const float score = arguments.scores[index] + arguments.bias[times(place, input_width) + from];
      mean.value += (arguments.values[index] - mean.value) / (1 + expf(mean.log_weight - score));
      mean.log_weight = score + softplus(mean.log_weight - score);
    };
    add(own, own_column);
    if (arguments.overlaps) add(next, column);
    arguments.output[times(row, arguments.width) + column] = own.value;
  }
  state[own_column] = own;
  if (arguments.overlaps) state[column] = next;
}

}  // namespace puna::cuda
