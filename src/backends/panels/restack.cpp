#include "backends/panels/restack.h"

#include <algorithm>
#include <cstring>

namespace puna {

void restack_panel(const PanelMatrix& from, const std::byte* source, const PanelFormat& to, size_t panel,
                   std::byte* target) {
  const PanelFormat::Lines lines = to.lines();
  const size_t source_rows = from.format().rows();
  const size_t target_rows = to.rows();
  const size_t row_bytes = to.bytes() / target_rows;
  // Heights are powers of two, so a run of so many rows lies in one panel on both sides.
  const size_t run = std::min(source_rows, target_rows);
  for (size_t first = 0; first < target_rows; first += run) {
    const size_t row = panel * target_rows + first;
    if (row >= from.rows()) return;
    const std::byte* own = source + row / source_rows * from.format().bytes();
    const size_t source_first = row % source_rows;
    const auto copy_lines = [&](size_t begin, size_t end, size_t element) {
      for (size_t offset = begin; offset < end; offset += element) {
        std::memcpy(target + offset * target_rows + first * element,
                    own + offset * source_rows + source_first * element, run * element);
      }
    };
    for (size_t block = 0; block < row_bytes; block += lines.block_bytes) {
      copy_lines(block, block + lines.head_bytes, lines.head_element_bytes);
      copy_lines(block + lines.head_bytes, block + lines.block_bytes, lines.element_bytes);
    }
  }
}

}  // namespace puna
