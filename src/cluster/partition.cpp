#include "cluster/partition.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace puna::cluster {
namespace {

/// Kernels work in panels and runs of up to this many columns.
constexpr size_t comfortable_columns = 32;

/// No member's part reaches into two groups.
Partition within_groups(size_t width, size_t group, size_t piece, std::span<const double> proportions) {
  if (width % group != 0) return {};
  Partition parts;
  for (size_t first = 0;
       const Columns& team : in_pieces(proportions.size(), 1, std::vector<double>(width / group, 1))) {
    const Partition own = in_pieces(group, piece, proportions.subspan(parts.size(), team.size()));
    if (own.empty()) return {};
    for (const Columns& part : own) parts.push_back(part.shifted(first));
    first += group;
  }
  return parts;
}

}  // namespace

Partition in_pieces(size_t width, size_t piece, std::span<const double> proportions) {
  const size_t pieces = width / piece;
  if (width % piece != 0 || pieces < proportions.size()) return {};
  const double total = std::reduce(proportions.begin(), proportions.end());
  Partition parts;
  double before = 0;
  for (size_t first = 0; const double proportion : proportions) {
    before += proportion;
    const auto ideal = static_cast<size_t>(std::round(before / total * static_cast<double>(pieces)));
    const size_t end = std::clamp(ideal, first + 1, pieces - (proportions.size() - 1 - parts.size()));
    parts.emplace_back(first * piece, end * piece);
    first = end;
  }
  return parts;
}

Partition partition(size_t width, Grain grain, size_t block, std::span<const double> proportions) {
  const size_t whole_groups = std::lcm(grain.group, block);
  Partition parts = grain.tiles > 1 && width % grain.tiles == 0
                        ? in_pieces(width / grain.tiles, whole_groups, proportions)
                        : Partition();
  for (Columns& part : parts) part = part.repeated(width / grain.tiles, grain.tiles);
  if (parts.empty() && grain.group == 1) parts = in_pieces(width, std::lcm(block, comfortable_columns), proportions);
  if (parts.empty()) parts = in_pieces(width, whole_groups, proportions);
  if (parts.empty()) parts = within_groups(width, grain.group, std::lcm(grain.unit, block), proportions);
  if (parts.empty()) parts = in_pieces(width, std::lcm(grain.unit, block), proportions);
  return parts;
}

}  // namespace puna::cluster
