// The ops of hyper-connections.
#include "backends/cuda/kernels/common.h"

namespace puna::cuda {

PUNA_KERNEL(sinkhorn, SinkhornArguments, warp_lanes, 1) {
  take_turn();
  const int side = arguments.side;
  const int cell = lesser(lane_index(), side * side - 1);
  const size_t first = times(block_x(), side * side);
  const auto sum_along = [&](float value, int start, int step) {
    float sum = 0;
    for (int place = 0; place < side; ++place) sum += shuffle(value, start + place * step);
    return sum;
  };
  const int row_start = cell / side * side;
  float highest = float_of(negative_infinity);
  for (int place = 0; place < side; ++place) highest = fmaxf(highest, arguments.input[first + row_start + place]);
  float value = expf(arguments.input[first + cell] - highest);
  for (int round = 0; round < arguments.rounds; ++round) {
    const float sum = sum_along(value, row_start, 1);
    value = round == 0 ? value / sum + arguments.epsilon : value / (sum + arguments.epsilon);
    value /= sum_along(value, cell % side, side) + arguments.epsilon;
  }
  if (cell == lane_index()) arguments.output[first + cell] = value;
}

PUNA_KERNEL(blend, BlendArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const size_t run = index / arguments.size;
  float sum = or_zero(arguments.residual, index);
  for (size_t from = 0; from < arguments.sources; ++from) {
    const size_t source = run / arguments.targets * arguments.sources + from;
    const float share = arguments.shares[source * arguments.targets + run % arguments.targets];
    sum += (arguments.scale * share + arguments.offset) *
           arguments.input[source * arguments.size + index % arguments.size];
  }
  arguments.output[index] = sum;
}

}  // namespace puna::cuda
