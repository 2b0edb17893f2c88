// Reads panels (backends/panels/layout.h) of any tensor type, for four rows at a time: a "quad", with a row in each
// component. The type is in constants, from which the driver makes code for it alone. See IntegerLayout and BlockParts.
const uint f32_format = 0, f16_format = 1, bf16_format = 2, integer_format = 3;
const uint half_scale = 0, exponent_scale = 1, byte_float_scale = 2;

layout(constant_id = 1) const uint format = 0;
layout(constant_id = 2) const uint block_size = 32;
layout(constant_id = 3) const uint group_size = 32;
layout(constant_id = 4) const uint code_bits = 4;
layout(constant_id = 5) const uint zero = 0;
layout(constant_id = 6) const bool has_minimums = false;
layout(constant_id = 7) const uint factor_bits = 0;
layout(constant_id = 8) const bool has_odd_factors = false;
layout(constant_id = 9) const uint scale_kind = 0;
layout(constant_id = 10) const float scale_factor = 1;
layout(constant_id = 11) const bool has_levels = false;
layout(constant_id = 12) const uint levels_0 = 0;
layout(constant_id = 13) const uint levels_1 = 0;
layout(constant_id = 14) const uint levels_2 = 0;
layout(constant_id = 15) const uint levels_3 = 0;
layout(constant_id = 16) const bool has_trits = false;
layout(constant_id = 17) const uint entry_size = 0;
layout(constant_id = 18) const uint high_index_bits = 0;
layout(constant_id = 19) const uint factors_offset = 0;
layout(constant_id = 20) const uint indexes_offset = 0;
layout(constant_id = 21) const uint codes_offset = 0;
layout(constant_id = 22) const uint block_bytes = 0;
// A shader's own constants start at 23.

const bool is_integer = format == integer_format;
/// What a byte lacks of its level. Levels around 128 are made signed, and the others already are.
const uint byte_zero = zero == 128 ? 0 : zero;

struct Quad {
  Address panel;
  uint line;  // among the four that hold a word of the panel
};

/// A word of a list that may be left out. It reads the matrix then, since lavapipe does a load that all threads share
/// even in a branch that none takes.
uint word_or(Matrix matrix, Address words, uint index, uint fallback) {
  const uint word = Words(is_given(words) ? words : matrix.panels).at[is_given(words) ? index : 0];
  return is_given(words) ? word : fallback;
}

float multiplier_of(Matrix matrix, uint expert) {
  return uintBitsToFloat(word_or(matrix, matrix.multipliers, expert, floatBitsToUint(1.0)));
}

/// `row` is the first of the four.
Quad find_quad(Matrix matrix, uint expert, uint row) {
  const uint panels = (matrix.rows + panel_rows - 1) / panel_rows;
  const bool is_slotted = matrix.slot_offset != unslotted;
  const Address slot = WordPairs(matrix.panels).at[is_slotted ? expert : 0];
  const Address first = is_slotted ? advance(slot, 1, matrix.slot_offset) : matrix.panels;
  return Quad(advance(first, (is_slotted ? 0 : expert * panels) + row / panel_rows, matrix.panel_bytes),
              row % panel_rows / 4);
}

vec4 read_floats(Quad quad, uint column) {
  if (format == f32_format) return FloatLines(quad.panel).at[4 * column + quad.line];
  if (format == f16_format) {
    const uvec2 halves = WordPairs(quad.panel).at[4 * column + quad.line];
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
  }
  const uvec4 pairs = Lines(quad.panel).at[column / 2 * 4 + quad.line];
  return uintBitsToFloat(column % 2 == 0 ? pairs << 16 : pairs & 0xffff0000u);
}

/// The levels of two codes, by their two nibbles.
shared uint level_pairs[has_levels ? 256 : 1];

uint level_of(uint code) {
  const uint four = code < 8 ? (code < 4 ? levels_0 : levels_1) : (code < 12 ? levels_2 : levels_3);
  return four >> code % 4 * 8 & 255;
}

/// Every thread calls this first.
void prepare_levels() {
  if (!has_levels) return;
  for (uint pair = thread(); pair < 256; pair += threads)
    level_pairs[pair] = level_of(pair & 15) | level_of(pair >> 4) << 8;
  barrier();
}

uint in_every_byte(uint bits) { return 0x01010101u * ((1u << bits) - 1); }

/// The step that starts `shift` bits into the word at line `first`.
uvec4 read_fields(Quad quad, uint first, uint shift, uint bits) {
  const uint line = first + shift / 8 * 4 + quad.line;
  shift %= 8;
  const uvec4 word = Lines(quad.panel).at[line];
  if (8 % bits == 0 || shift + bits <= 8) return word >> shift & in_every_byte(bits);
  const uint low = in_every_byte(shift + bits - 8);
  return (word >> (8 - bits) & ~low | Lines(quad.panel).at[line + 4] & low) & in_every_byte(bits);
}

uvec4 read_field(Quad quad, uint first, uint index, uint bits) {
  return read_fields(quad, first, index / 4 * bits, bits) >> index % 4 * 8 & 255;
}

uvec4 read_trits(Quad quad, uint first, uint step) {
  const uint digit = step % 5;
  const uint power = digit == 4 ? 81 : 0x1b090301u >> digit * 8 & 255;
  const uvec4 word = Lines(quad.panel).at[first + step / 5 * 4 + quad.line];
  const uvec4 even = ((word & 0x00ff00ffu) * power & 0x00ff00ffu) * 3;
  const uvec4 odd = ((word >> 8 & 0x00ff00ffu) * power & 0x00ff00ffu) * 3;
  return even >> 8 & 0x00030003u | odd & 0x03000300u;
}

uvec4 read_entries(Quad quad, Address codebook, uint block, uint step) {
  const uint size = entry_size == 8 ? 8 : 4;
  const uint run = step * 4 / size;
  uvec4 indexes = read_field(quad, block + indexes_offset, run, 8);
  if (high_index_bits > 0)
    indexes |= read_field(quad, block + indexes_offset + block_size / size, run, max(high_index_bits, 1)) << 8;
  Words entries = Words(codebook);
  const uvec4 both = uvec4(entries.at[indexes.x], entries.at[indexes.y], entries.at[indexes.z], entries.at[indexes.w]);
  const uvec4 nibbles = both >> (size == 8 ? step % 2 * 4 : 0) & 0x0f0f0f0fu;
  if (code_bits == 0) return nibbles;
  const uint place = size == 8 ? step / 8 * 8 + step % 8 / 2 + step % 2 * 4 : step;
  return nibbles | read_fields(quad, block + codes_offset, place, 1) << 3;
}

/// Step `step`, from 0 to 7, of a slice, as signed bytes. Each is `byte_zero` more than its weight's whole number.
uvec4 read_bytes(Quad quad, Address codebook, uint slice, uint step) {
  const uint slices = block_size / slice_columns;
  const uint block = slice / slices * block_bytes;
  slice %= slices;
  uvec4 codes;
  if (entry_size > 0) {
    codes = read_entries(quad, codebook, block, 8 * slice + step);
  } else if (has_trits) {
    codes = read_trits(quad, block + codes_offset, 8 * slice + step);
  } else {
    codes = read_fields(quad, block + codes_offset + 4 * slice * code_bits, step * code_bits, max(code_bits, 1));
  }
  if (has_levels) {
    const uvec4 pairs = codes | codes >> 4;
    [[unroll]] for (uint row = 0; row < 4; ++row)
      codes[row] = level_pairs[pairs[row] & 255] | level_pairs[pairs[row] >> 16 & 255] << 16;
  }
  return zero == 128 ? codes ^ 0x80808080u : codes;
}

vec4 read_scale(Quad quad, uint block, uint index) {
  if (scale_kind == half_scale) {
    const uvec2 halves = WordPairs(quad.panel).at[2 * block + 4 * index + quad.line];
    return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
  }
  const uvec4 bytes = uvec4(Words(quad.panel).at[4 * block + 4 * index + quad.line]) >> uvec4(0, 8, 16, 24) & 255;
  if (scale_kind == exponent_scale) return uintBitsToFloat(bytes << 23);
  const uvec2 halves = bytes.xz << 7 | bytes.yw << 23;
  return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}

vec4 read_factor(Quad quad, uint block, uint index) {
  const uint place = index & ~3u | (index & 1) << 1 | index >> 1 & 1;
  const uvec4 field = read_field(quad, block + factors_offset, place, max(factor_bits, 1));
  return factor_bits == 8 ? vec4(ivec4(field << 24) >> 24) : vec4(has_odd_factors ? 2 * field + 1 : field);
}

/// The weight in this column is scale * byte - offset.
void read_scales(Quad quad, uint column, out vec4 scale, out vec4 offset) {
  const uint block = column / block_size * block_bytes;
  const uint groups = block_size / group_size;
  const uint index = column % block_size / group_size;
  const bool is_super = block_size == 256;
  scale = scale_factor * read_scale(quad, block, is_super ? 0 : index);
  if (factor_bits > 0) scale *= read_factor(quad, block, index);
  offset = scale * byte_zero;
  if (!has_minimums) return;
  const vec4 minimum = read_scale(quad, block, is_super ? 1 : groups);
  offset += factor_bits > 0 ? minimum * read_factor(quad, block, groups + index) : minimum;
}

/// A step's weights, with a row of the quad in each column of the result. They are zeros past the matrix's end.
mat4 read_weights(Quad quad, Matrix matrix, uint slice, uint step) {
  const uint first = slice * slice_columns + 4 * step;
  mat4 columns;
  if (is_integer) {
    vec4 scale, offset;
    read_scales(quad, first, scale, offset);
    const ivec4 bytes = ivec4(read_bytes(quad, matrix.codebook, slice, step));
    [[unroll]] for (int index = 0; index < 4; ++index)
      columns[index] = scale * vec4(bitfieldExtract(bytes, 8 * index, 8)) - offset;
  } else {
    [[unroll]] for (uint index = 0; index < 4; ++index)
      columns[index] = first + index < matrix.columns ? read_floats(quad, first + index) : vec4(0);
  }
  return transpose(columns);
}
