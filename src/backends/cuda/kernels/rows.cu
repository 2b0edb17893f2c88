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
    const float angle =
        static_cast<float>(arguments.positions[block_x()] - arguments.lag) * arguments.frequencies[pair];
    output[pair] = cosf(angle) * arguments.magnitude;
    output[arguments.pairs + pair] = sinf(angle) * arguments.magnitude;
  }
}

PUNA_KERNEL(rotate, RotateArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const int column = static_cast<int>(index % arguments.head_size) - (arguments.head_size - 2 * arguments.pairs);
  float value = arguments.input[index];
  if (column >= 0) {
    const float* angle = arguments.angles + index / arguments.width * 2 * arguments.pairs + column / 2;
    value = value * angle[0] +
            (column % 2 == 1 ? arguments.input[index - 1] : -arguments.input[index + 1]) * angle[arguments.pairs];
  }
  arguments.output[index] = value;
}

PUNA_KERNEL(copy_runs, CopyRunsArguments, 256, 1) {
  take_turn();
  const size_t run = element_index() / arguments.width;
  const size_t column = element_index() % arguments.width;
  if (element_index() < arguments.count)
    arguments.output[run * arguments.output_stride + column] = arguments.input[run * arguments.input_stride + column];
}

PUNA_KERNEL(select_rows, SelectArguments, 1024, 1) {
  take_turn();
  const float* input = arguments.input + times(arguments.rows[block_x()], arguments.width);
  for (int column = thread_index(); column < arguments.width; column += block_threads())
    arguments.output[times(block_x(), arguments.width) + column] = input[column];
}

PUNA_KERNEL(clamp_elements, ClampArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const float x = arguments.input[index];
  arguments.output[index] = x < arguments.least ? arguments.least : x > arguments.most ? arguments.most : x;
}

PUNA_KERNEL(map_elements, MapArguments, 256, 1) {
  take_turn();
  const size_t index = element_index();
  if (index >= arguments.count) return;
  const float left = arguments.outer * activate(arguments.activation, arguments.inner * arguments.left[index]);
  const float right = or_zero(arguments.right, index / arguments.right_span % arguments.right_count);
  arguments.output[index] = arguments.arithmetic == Arithmetic::multiply ? left * right
                            : arguments.arithmetic == Arithmetic::add    ? left + right
                                                                         : left - right;
}

}  // namespace puna::cuda
