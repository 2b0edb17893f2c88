#version 460
// A thread for each four columns of a token's row.
#define ARGUMENTS EmbedArguments
#include "common.glsl"
#include "matrix.glsl"

void work() {
  prepare_levels();
  const uint id = Words(given.ids).at[group().y];
  const uint step = group().x * threads + thread();
  const uint columns = given.table.columns;
  if (4 * step >= columns) return;
  const mat4 rows = read_weights(find_quad(given.table, 0, id & ~3u), given.table, step / 8, step % 8);
  const vec4 own = id % 4 < 2 ? (id % 2 == 0 ? rows[0] : rows[1]) : (id % 2 == 0 ? rows[2] : rows[3]);
  const float scale = given.scale * multiplier_of(given.table, 0);
  [[unroll]] for (uint index = 0; index < 4; ++index) {
    if (4 * step + index < columns)
      FloatResults(given.result).at[group().y * columns + 4 * step + index] = own[index] * scale;
  }
}
