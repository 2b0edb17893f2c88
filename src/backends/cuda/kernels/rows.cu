// The ops that take each row or element on its own.
#include "backends/cuda/kernels/common.h"

namespace puna::cuda {

PUNA_KERNEL(normalize, NormArguments, 1024, 1) {
  take_turn();
  const int size = arguments.group_size;
  const int first_column = block_y() * size;
  const size_t first = times(block_x(), arguments.width) + first_column;
  const float* input = arguments.input + first;
  float mean = 0;
  if (arguments.kind == NormKind::layer) {
    for (int index = thread_index(); index < size; index += block_threads()) mean += input[index];
    mean = block_sum(mean) / static_cast<float>(size);
  }
  float squares = 0;
  for (int index = thread_index(); index < size; index += block_threads())
    squares += (input[index] - mean) * (input[index] - mean);
  const float scale = 1 / sqrtf(block_sum(squares) / static_cast<float>(size) + arguments.epsilon);
  for (int index = thread_index(); index < size; index += block_threads()) {
    arguments.output[first + index] = or_zero(arguments.residual, first + index) +
                                      (input[index] - mean) * scale * arguments.weight[first_column + index] +
                                      or_zero(arguments.bias, first_column + index);
  }
}

PUNA_KERNEL(angles, AnglesArguments, 256, 1) {
  take_turn();
  float* output = arguments.output + times(2 * block_x(), arguments.pairs);
  for (int pair = thread_index(); pair < arguments.pairs; pair += block_threads()) {
    const float angle = static_cast<float>(arguments.positions[block_x()]) * arguments.frequencies[pair];
    output[pair] = cosf(angle) * arguments.magnitude;
    output[arguments.pairs + pair] = sinf(angle) * arguments.magnitude;
  }
}

/// One warp takes a row. Ranks are in a total order, so even a row of NaN chooses experts that exist.
PUNA_KERNEL(route, RouteArguments, warp_lanes, 1) {
  take_turn();
  constexpr uint32_t none = ~0U;
  const float* logits = arguments.logits + times(block_x(), arguments.experts);
  const size_t first = times(block_x(), arguments.count);
  uint32_t last_rank = 0;
  int last = 0;
  float highest = 0;
  float total = 0;
  for (int choice = 0; choice < arguments.count; ++choice) {
    uint32_t best_rank = 0;
    uint32_t best = none;
    for (int expert = lane_index(); expert < arguments.experts; expert += warp_lanes) {
      const uint32_t rank = rank_of(logits[expert]);
      const bool is_left = choice == 0 || rank < last_rank || (rank == last_rank && expert > last);
      if (is_left && rank > best_rank) {
        best_rank = rank;
        best = expert;
      }
    }
    last_rank = warp_most(best_rank);
    last = static_cast<int>(warp_least(best_rank == last_rank ? best : none));
    if (choice == 0) highest = logits[last];
    total += expf(logits[last] - highest);
    if (lane_index() == choice % warp_lanes) arguments.choices[first + choice] = last;
  }
  if (!arguments.normalizes) {
    total = 0;
    for (int expert = lane_index(); expert < arguments.experts; expert += warp_lanes)
      total += expf(logits[expert] - highest);
    total = warp_sum(total);
  }
  for (int choice = lane_index(); choice < arguments.count; choice += warp_lanes)
    arguments.shares[first + choice] = expf(logits[arguments.choices[first + choice]] - highest) / total;
}

PUNA_KERNEL(select_rows, SelectArguments, 1024, 1) {
  take_turn();
  const float* input = arguments.input + times(arguments.rows[block_x()], arguments.width);
  for (int column = thread_index(); column < arguments.width; column += block_threads())
    arguments.output[times(block_x(), arguments.width) + column] = input[column];
}

PUNA_KERNEL(map_elements, MapArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const float left = arguments.outer * activate(arguments.activation, arguments.inner * arguments.left[index]);
  const float right = or_zero(arguments.right, index);
  arguments.output[index] = arguments.arithmetic == Arithmetic::add ? left + right : left * right;
}

}  // namespace puna::cuda
