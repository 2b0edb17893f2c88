#version 460
// See SelectiveScan.
#define ARGUMENTS ScanArguments
#include "common.glsl"
#include "recurrence.glsl"

float advance_state(uint row, uint column) {
  Floats source = Floats(advance(given.source, row, 4 * (given.width + 2 * given.groups * state_size)));
  const uint head = column / (given.width / given.heads);
  const uint first_b = given.width + head / (given.heads / given.groups) * state_size;
  const uint first_c = first_b + given.groups * state_size;
  const float step = max(softplus(Floats(given.steps).at[row * given.heads + head] + Floats(given.step_bias).at[head]),
                         given.least_step);
  const float x = source.at[column];
  float sum = 0;
  [[unroll]] for (uint index = 0; index < own_cells; ++index) {
    const float decay =
        decays_by_cell ? read_cell(Floats(given.decay), head * state_size, index) : Floats(given.decay).at[head];
    state[index] = state[index] * exp(step * decay) + step * x * read_cell(source, first_b, index);
    sum += state[index] * read_cell(source, first_c, index);
  }
  return sum_of_team(sum, team) + Floats(given.skip).at[head] * x;
}
