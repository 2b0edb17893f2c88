// What the three kinds of product share.
#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "activations.glsl"
#include "matrix.glsl"

layout(constant_id = 23) const uint activation = 0;

// OpSDot, which every Vulkan 1.3 device has, and which older compilers know by no name.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [ 6018, 6019 ],
                  id = 4450) int dot_of_bytes(int left, int right, spirv_literal uint packing);

ivec4 multiply_bytes(uvec4 rows, uint bytes) {
  const ivec4 left = ivec4(rows);
  const int right = int(bytes);
  return ivec4(dot_of_bytes(left.x, right, 0), dot_of_bytes(left.y, right, 0), dot_of_bytes(left.z, right, 0),
               dot_of_bytes(left.w, right, 0));
}

/// Of a row of the source, which is floats or slices, as the matrix needs.
Address source_row(uint item) {
  const uint columns = given.matrix.columns;
  return advance(given.source, item / given.items_per_row,
                 is_integer ? columns / slice_columns * slice_bytes : 4 * columns);
}

void store(uint item, uint expert, uint row, float sum) {
  if (row >= given.matrix.rows) return;
  const uint index = item * given.matrix.rows + row;
  sum = sum * multiplier_of(given.matrix, expert) + or_zero(given.bias, expert * given.matrix.rows + row);
  sum = is_given(given.gates) ? gate(activation, Floats(given.gates).at[index], sum) : activate(activation, sum);
  FloatResults(given.result).at[index] = sum + or_zero(given.residual, index);
}

/// The items of one expert that a workgroup takes.
struct Tile {
  uint expert;
  uint first;
  uint count;
};

Tile find_tile() {
  const uint index = group().x;
  return Tile(word_or(given.matrix, given.choices, 3 * index, 0),
              word_or(given.matrix, given.choices, 3 * index + 1, index * tile_side),
              word_or(given.matrix, given.choices, 3 * index + 2, min(tile_side, given.items - index * tile_side)));
}

/// Past the tile's end, its last.
uint item_of(Tile tile, uint index) {
  const uint place = tile.first + min(index, tile.count - 1);
  return is_given(given.choices) ? Words(given.choices).at[3 * grid.x + place] : place;
}

/// Past the matrix's end, its last.
Quad quad_of(Tile tile, uint index) {
  return find_quad(given.matrix, tile.expert, min(group().y * tile_side + 4 * index, (given.matrix.rows - 1) & ~3u));
}
