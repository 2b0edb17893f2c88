#include "backends/cuda/encoder.h"

namespace puna::cuda {

static_assert(sizeof(TokenPlace) == sizeof(Place));

void Encoder::add(const Op& op) {
  scratch_ = 0;
  visit_computed([this](const auto& kind) { encode(kind, *this); }, op);
}

StreamBlocks Encoder::blocks(const Stream& stream) const {
  const StreamAddress address = is_survey() ? StreamAddress() : bindings_.at(stream);
  return {.places = at<TokenPlace>(stream.places),
          .tables = at<int32_t>(stream.blocks),
          .table_width = to_int(stream.blocks.width),
          .tokens = to_int(rows_.tokens),
          .first = address.first,
          .stride = address.stride};
}

Matrix Encoder::matrix(const Weight& weight) const {
  Matrix matrix = weights.matrix(weight);
  if (const auto entry = bindings_.slotted.find(weight); entry != bindings_.slotted.end()) {
    matrix.panels = entry->second.table;
    matrix.is_slotted = true;
    matrix.slot_offset = static_cast<uint32_t>(entry->second.offset);
  }
  return matrix;
}

const LentMatrix* Encoder::lent(const Weight& weight) const {
  const auto entry = bindings_.lent.find(weight);
  return entry == bindings_.lent.end() ? nullptr : &entry->second;
}

}  // namespace puna::cuda
