#include "cluster/weight_parts.h"

#include <numeric>

#include "formats/transforms.h"

namespace puna::cluster {
namespace {

Tensor cut_rows(const Tensor& weight, const Columns& rows) {
  Tensor part = rows.runs().size() == 1
                    ? slice_rows(weight, rows.runs().front().first, rows.size())
                    : select_rows(weight, rows.size(), [list = rows.list()](size_t row) { return list[row]; });
  part.multipliers = weight.multipliers;
  if (weight.shape.size() < 3 || weight.multipliers.empty()) return part;
  part.multipliers.clear();
  for (const size_t matrix : rows.list()) part.multipliers.push_back(weight.multipliers[matrix]);
  return part;
}

Tensor cut_columns(const Tensor& weight, const Columns& columns) {
  size_t piece = 0;
  for (const Columns::Run& run : columns.runs()) piece = std::gcd(piece, run.size());
  std::vector<size_t> firsts;
  for (const Columns::Run& run : columns.runs()) {
    for (size_t first = run.first; first < run.end; first += piece) firsts.push_back(first);
  }
  Tensor part = select_columns(weight, std::move(firsts), piece);
  part.multipliers = weight.multipliers;
  return part;
}

Tensor cut_elements(const Tensor& weight, const Columns& elements) {
  const std::vector<float> all = weight.to_floats();
  std::vector<float> kept;
  for (const size_t element : elements.list()) kept.push_back(all[element]);
  return make_tensor(weight.name, {kept.size()}, kept);
}

}  // namespace

Weight WeightParts::find(const Weight& weight, const Columns& part, size_t whole, Cut cut) {
  if (part.size() == whole) return weight;
  Weight& known = parts_[{weight, part, reinterpret_cast<uintptr_t>(cut)}];
  if (!known) known = std::make_shared<Tensor>(cut(*weight, part));
  return known;
}

Weight WeightParts::rows(const Weight& weight, const Columns& rows) {
  return weight ? find(weight, rows, weight->shape.front(), cut_rows) : nullptr;
}

Weight WeightParts::columns(const Weight& weight, const Columns& columns) {
  return weight ? find(weight, columns, weight->columns(), cut_columns) : nullptr;
}

Weight WeightParts::elements(const Weight& weight, const Columns& elements) {
  return weight ? find(weight, elements, weight->elements(), cut_elements) : nullptr;
}

}  // namespace puna::cluster
