#version 460
// A tile of rows times a tile of items, through shared memory. A thread has four rows of eight items. Each round takes
// 16 words of every row: two slices of bytes, or 16 floats. Half of the threads fetch weights, and half the source.
#include "product.glsl"

const uint quads = tile_side / 4;
const uint own_items = 8;

shared uvec4 weights[16][quads];
shared vec4 scales[4][quads];  // for each 16 columns, as are the next two
shared vec4 offsets[4][quads];
shared vec2 figures[4][tile_side];  // the source's scale and sum
shared uvec4 sources[4][tile_side];
vec4 sums[own_items];

void fetch_weights(Quad quad, uint round) {
  const uint run = thread() / quads;
  const uint index = thread() % quads;
  if (!is_integer) {
    [[unroll]] for (uint step = 0; step < 4; ++step) {
      const uint column = 16 * round + 4 * run + step;
      weights[4 * run + step][index] =
          floatBitsToUint(column < given.matrix.columns ? read_floats(quad, column) : vec4(0));
    }
    return;
  }
  // A slice past the end meets a source of zeros.
  const uint slice = min(2 * round + run / 2, given.matrix.columns / slice_columns - 1);
  [[unroll]] for (uint step = 0; step < 4; ++step)
    weights[4 * run + step][index] = read_bytes(quad, given.matrix.codebook, slice, run % 2 * 4 + step);
  read_scales(quad, slice * slice_columns + run % 2 * 16, scales[run][index], offsets[run][index]);
}

void fetch_source(Address row, uint round) {
  const uint index = thread() - tile_side;
  [[unroll]] for (uint run = 0; run < 4; ++run) {
    uvec4 line = uvec4(0);
    vec4 own = vec4(0);
    const uint slice = 2 * round + run / 2;
    if (!is_integer) {
      [[unroll]] for (uint step = 0; step < 4; ++step) {
        const uint column = 16 * round + 4 * run + step;
        if (column < given.matrix.columns) line[step] = Words(row).at[column];
      }
    } else if (slice < given.matrix.columns / slice_columns) {
      line = Lines(row).at[3 * slice + run % 2];
      own = FloatLines(row).at[3 * slice + 2];
    }
    sources[run][index] = line;
    figures[run][index] = vec2(own.x, own[1 + run % 2]);
  }
}

/// Over `runs` of 16 columns that have one scale.
void multiply(uint first_run, uint runs) {
  const uint quad = thread() % quads;
  uvec4 own[8];
  [[unroll]] for (uint step = 0; step < 4 * runs; ++step)
    own[step] = weights[4 * first_run + step][quad];
  const vec4 scale = scales[first_run][quad];
  const vec4 offset = offsets[first_run][quad];
  [[unroll]] for (uint index = 0; index < own_items; ++index) {
    const uint item = thread() / quads * own_items + index;
    ivec4 total = ivec4(0);
    float source_sum = 0;
    [[unroll]] for (uint run = 0; run < runs; ++run) {
      const uvec4 line = sources[first_run + run][item];
      source_sum += figures[first_run + run][item].y;
      [[unroll]] for (uint step = 0; step < 4; ++step) {
        if (is_integer) {
          total += multiply_bytes(own[4 * run + step], line[step]);
        } else {
          sums[index] += uintBitsToFloat(own[4 * run + step]) * uintBitsToFloat(line[step]);
        }
      }
    }
    if (is_integer) sums[index] += scale * figures[first_run][item].x * vec4(total) - offset * source_sum;
  }
}

void work() {
  prepare_levels();
  const Tile tile = find_tile();
  if (tile.count == 0) return;
  const Quad quad = quad_of(tile, thread() % quads);
  const Address row = source_row(item_of(tile, thread() % tile_side));
  const uint first_own = thread() / quads * own_items;
  const uint round_columns = is_integer ? 64 : 16;
  const uint runs = is_integer && group_size >= slice_columns ? 2 : 1;
  [[unroll]] for (uint index = 0; index < own_items; ++index)
    sums[index] = vec4(0);
  for (uint round = 0; round * round_columns < given.matrix.columns; ++round) {
    barrier();
    if (thread() < tile_side) {
      fetch_weights(quad, round);
    } else {
      fetch_source(row, round);
    }
    barrier();
    if (first_own < tile.count) {
      [[dont_unroll]] for (uint run = 0; run < 4; run += runs)
        multiply(run, runs);
    }
  }
  // Through shared memory, so that the code for storing appears once.
  [[dont_unroll]] for (uint pass = 0; pass < own_items / 2; ++pass) {
    barrier();
    [[unroll]] for (uint index = 0; index < own_items; ++index) {
      if (index / 2 == pass) weights[thread() / quads * 2 + index % 2][thread() % quads] = floatBitsToUint(sums[index]);
    }
    barrier();
    const uint column = thread() % tile_side;
    [[dont_unroll]] for (uint line = thread() / tile_side; line < 16; line += threads / tile_side) {
      const uint index = line / 2 * own_items + 2 * pass + line % 2;
      if (index < tile.count)
        store(item_of(tile, index), tile.expert, group().y * tile_side + column,
              uintBitsToFloat(weights[line][column / 4][column % 4]));
    }
  }
}
