// A team of neighbours keeps one column of a sequence's state in its registers, and walks the sequence's tokens.
#include "activations.glsl"
#include "stream.glsl"

layout(constant_id = 1) const uint state_size = 128;
layout(constant_id = 2) const uint team = 4;
layout(constant_id = 3) const bool decays_by_cell = false;
const uint own_cells = (state_size + team - 1) / team;

float state[own_cells];

uint cell_of(uint index) { return index * team + thread() % team; }
bool has_cell(uint index) { return state_size % team == 0 || cell_of(index) < state_size; }
float read_cell(Floats values, uint first, uint index) {
  return has_cell(index) ? values.at[first + cell_of(index)] : 0;
}

/// Gives the column's result for this row. Every thread of the subgroup takes part.
float advance_state(uint row, uint column);

void work() {
  const uint wanted = (group().x * threads + thread()) / team;
  const uint column = min(wanted, given.width - 1);
  const uint first = first_row_of(group().y, given.rows);
  const uint end = first_row_of(group().y + 1, given.rows);
  if (first == end) return;
  FloatResults stored = FloatResults(advance(block_of(group().y, 0), column, 4 * state_size));
  const bool is_kept = place_of(first).index != 0 && wanted == column;
  [[unroll]] for (uint index = 0; index < own_cells; ++index)
    state[index] = is_kept && has_cell(index) ? stored.at[cell_of(index)] : 0;
  for (uint row = first; row < end; ++row) {
    const float result = advance_state(row, column);
    if (wanted == column && thread() % team == 0) FloatResults(given.result).at[row * given.width + column] = result;
  }
  [[unroll]] for (uint index = 0; index < own_cells; ++index) {
    if (wanted == column && has_cell(index)) stored.at[cell_of(index)] = state[index];
  }
}
