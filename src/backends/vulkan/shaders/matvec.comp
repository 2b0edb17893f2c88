#version 460
// A panel times a few items. Four threads cover its rows, and 32 such teams take its slices in turn.
#include "product.glsl"

layout(constant_id = 24) const uint batch = 1;  // above 1, only without experts
const uint teams = threads / 4;

shared vec4 parts[subgroups * 4 * batch];
vec4 sums[batch];
Address sources[batch];

void add_integers(Quad quad, uint slice) {
  const uint runs = group_size < slice_columns ? 2 : 1;
  [[unroll]] for (uint run = 0; run < runs; ++run) {
    const uint steps = 8 / runs;
    uvec4 bytes[8];
    [[unroll]] for (uint step = 0; step < steps; ++step)
      bytes[step] = read_bytes(quad, given.matrix.codebook, slice, run * steps + step);
    vec4 scale, offset;
    read_scales(quad, slice * slice_columns + run * 16, scale, offset);
    [[unroll]] for (uint index = 0; index < batch; ++index) {
      Lines source = Lines(sources[index]);
      ivec4 total = ivec4(0);
      [[unroll]] for (uint line = 0; line < steps / 4; ++line) {
        const uvec4 codes = source.at[3 * slice + run + line];
        [[unroll]] for (uint step = 0; step < 4; ++step)
          total += multiply_bytes(bytes[4 * line + step], codes[step]);
      }
      const vec4 figures = uintBitsToFloat(source.at[3 * slice + 2]);
      sums[index] += scale * figures.x * vec4(total) - offset * (runs == 1 ? figures.y + figures.z : figures[1 + run]);
    }
  }
}

void work() {
  prepare_levels();
  const uint first = group().y * batch;
  const uint held =
      word_or(given.matrix, given.choices, first, first % given.matrix.experts) - given.matrix.first_expert;
  if (held >= given.matrix.experts) return;
  // A software device may still read for threads that have returned.
  const uint expert = min(held, given.matrix.experts - 1);
  const Quad quad = find_quad(given.matrix, expert, group().x * panel_rows + thread() % 4 * 4);
  [[unroll]] for (uint index = 0; index < batch; ++index) {
    sums[index] = vec4(0);
    sources[index] = source_row(min(first + index, given.items - 1));
  }
  if (is_integer) {
    for (uint slice = thread() / 4; slice < given.matrix.columns / slice_columns; slice += teams)
      add_integers(quad, slice);
  } else {
    for (uint column = thread() / 4; column < given.matrix.columns; column += teams) {
      const vec4 weights = read_floats(quad, column);
      [[unroll]] for (uint index = 0; index < batch; ++index)
        sums[index] += weights * Floats(sources[index]).at[column];
    }
  }

  [[unroll]] for (uint index = 0; index < batch; ++index) {
    vec4 sum = sums[index];
    [[unroll]] for (uint distance = 4; distance < subgroup_size; distance *= 2)
      sum += subgroupShuffleXor(sum, distance);
    if (gl_SubgroupInvocationID < 4) parts[(gl_SubgroupID * batch + index) * 4 + gl_SubgroupInvocationID] = sum;
  }
  barrier();
  const uint index = thread() / panel_rows;
  const uint row = thread() % panel_rows;
  if (index >= batch || first + index >= given.items) return;
  float sum = 0;
  for (uint part = 0; part < subgroups; ++part) sum += parts[(part * batch + index) * 4 + row / 4][row % 4];
  store(first + index, expert, group().x * panel_rows + row, sum);
}
