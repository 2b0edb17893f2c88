#version 460
// See DeltaRule.
#define ARGUMENTS DeltaArguments
#include "common.glsl"
#include "recurrence.glsl"

const float delta_epsilon = 1e-6;

float advance_state(uint row, uint column) {
  const uint keys_width = given.key_heads * state_size;
  Floats source = Floats(advance(given.source, row, 4 * (2 * keys_width + given.width)));
  const uint head = column / (given.width / given.heads);
  const uint key_head = given.is_tiled != 0 ? head % given.key_heads : head / (given.heads / given.key_heads);
  Floats steps = Floats(advance(given.steps, row, 4 * given.heads * (decays_by_cell ? state_size : 1)));
  Floats step_bias = Floats(given.step_bias);
  const float decay = Floats(given.decay).at[head];

  float keys[own_cells];
  float key_squares = 0;
  float recalled = 0;
  [[unroll]] for (uint index = 0; index < own_cells; ++index) {
    const float step = decays_by_cell
                           ? read_cell(steps, head * state_size, index) + read_cell(step_bias, head * state_size, index)
                           : steps.at[head] + step_bias.at[head];
    state[index] *= exp(softplus(step) * decay);
    keys[index] = read_cell(source, keys_width + key_head * state_size, index);
    key_squares += keys[index] * keys[index];
    recalled += keys[index] * state[index];
  }
  const float unit = inversesqrt(sum_of_team(key_squares, team) + delta_epsilon);
  const float change = Floats(given.rates).at[row * given.heads + head] * unit *
                       (source.at[2 * keys_width + column] - unit * sum_of_team(recalled, team));
  float query_squares = 0;
  float sum = 0;
  [[unroll]] for (uint index = 0; index < own_cells; ++index) {
    const float query = read_cell(source, key_head * state_size, index);
    state[index] += keys[index] * change;
    query_squares += query * query;
    sum += query * state[index];
  }
  return sum_of_team(sum, team) * inversesqrt((sum_of_team(query_squares, team) + delta_epsilon) * state_size);
}
