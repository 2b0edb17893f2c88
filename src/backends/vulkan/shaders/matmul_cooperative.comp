#version 460
// The same product on matrix units: both sides pass through shared memory as halves, a slice at a time.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#include "product.glsl"

layout(constant_id = 24) const uint unit_items = 16;
layout(constant_id = 25) const uint unit_rows = 16;
layout(constant_id = 26) const uint unit_columns = 16;
// A subgroup has this many of the tile's units each way.
layout(constant_id = 27) const uint own_down = 1;
layout(constant_id = 28) const uint own_across = 1;

#define SourceUnit coopmat<float16_t, gl_ScopeSubgroup, unit_items, unit_columns, gl_MatrixUseA>
#define WeightUnit coopmat<float16_t, gl_ScopeSubgroup, unit_columns, unit_rows, gl_MatrixUseB>
#define SumUnit coopmat<float, gl_ScopeSubgroup, unit_items, unit_rows, gl_MatrixUseAccumulator>

/// The spare columns spread the rows over the memory's banks.
const uint stride = slice_columns + 8;
shared float16_t weights[tile_side * stride];
shared float16_t sources[tile_side * stride];
shared float results[subgroups * unit_items * unit_rows];

void fetch(Quad quad, Address row, uint slice) {
  const uint step = thread() / 16;
  const mat4 own = read_weights(quad, given.matrix, slice, step);
  [[unroll]] for (uint index = 0; index < 16; ++index) {
    weights[(thread() % 16 * 4 + index / 4) * stride + 4 * step + index % 4] = float16_t(own[index / 4][index % 4]);
  }
  [[unroll]] for (uint part = 0; part < 2; ++part) {
    const uint line = thread() % 2 * 2 + part;
    const uvec4 words = Lines(row).at[4 * slice + line];
    [[unroll]] for (uint index = 0; index < 8; ++index)
      sources[thread() / 2 * stride + 8 * line + index] = unpackFloat2x16(words[index / 2])[index % 2];
  }
}

void work() {
  prepare_levels();
  const Tile tile = find_tile();
  if (tile.count == 0) return;
  const uint slices = (given.matrix.columns + slice_columns - 1) / slice_columns;
  const Quad quad = quad_of(tile, thread() % 16);
  const Address row =
      advance(given.source, item_of(tile, thread() / 2) / given.items_per_row, slices * 2 * slice_columns);
  const uint subgroups_across = tile_side / unit_rows / own_across;
  const uint first_item = gl_SubgroupID / subgroups_across * own_down * unit_items;
  const uint first_row = gl_SubgroupID % subgroups_across * own_across * unit_rows;

  SumUnit sums[own_down * own_across];
  [[unroll]] for (uint index = 0; index < own_down * own_across; ++index)
    sums[index] = SumUnit(0.0);
  for (uint slice = 0; slice < slices; ++slice) {
    barrier();
    fetch(quad, row, slice);
    barrier();
    [[unroll]] for (uint column = 0; column < slice_columns; column += unit_columns) {
      SourceUnit left[own_down];
      [[unroll]] for (uint down = 0; down < own_down; ++down) {
        coopMatLoad(left[down], sources, (first_item + down * unit_items) * stride + column, stride,
                    gl_CooperativeMatrixLayoutRowMajor);
      }
      [[unroll]] for (uint across = 0; across < own_across; ++across) {
        WeightUnit right;
        coopMatLoad(right, weights, (first_row + across * unit_rows) * stride + column, stride,
                    gl_CooperativeMatrixLayoutColumnMajor);
        [[unroll]] for (uint down = 0; down < own_down; ++down)
          sums[down * own_across + across] = coopMatMulAdd(left[down], right, sums[down * own_across + across]);
      }
    }
  }

  const uint cells = unit_items * unit_rows;
  [[unroll]] for (uint unit = 0; unit < own_down * own_across; ++unit) {
    barrier();
    coopMatStore(sums[unit], results, gl_SubgroupID * cells, unit_rows, gl_CooperativeMatrixLayoutRowMajor);
    barrier();
    [[dont_unroll]] for (uint cell = gl_SubgroupInvocationID; cell < cells; cell += subgroup_size) {
      const uint index = first_item + unit / own_across * unit_items + cell / unit_rows;
      if (index >= tile.count) break;
      const uint item = item_of(tile, index);
      store(item, tile.expert, group().y * tile_side + first_row + unit % own_across * unit_rows + cell % unit_rows,
            results[gl_SubgroupID * cells + cell] * Floats(given.scales).at[item / given.items_per_row]);
    }
  }
}
