// See Place in program/batch.h.
struct Place {
  uint sequence;
  uint index;
  uint key_begin;
  uint key_end;
};

const uint page_tokens = 32;

Place place_of(uint row) {
  const uvec4 line = Lines(given.stream.places).at[row];
  return Place(line.x, line.y, line.z, line.w);
}

Address block_of(uint sequence, uint page) {
  const uint block = Words(given.stream.tables).at[sequence * given.stream.table_width + page];
  return advance(given.stream.first, block, given.stream.stride);
}

/// The first of `rows` that belongs to this sequence or a later one.
uint first_row_of(uint sequence, uint rows) {
  uint first = 0;
  while (first < rows) {
    const uint middle = (first + rows) / 2;
    if (place_of(middle).sequence < sequence) {
      first = middle + 1;
    } else {
      rows = middle;
    }
  }
  return first;
}
