#pragma once

#include <span>
#include <vector>

#include "cluster/columns.h"

namespace puna::cluster {

/// Where a value's columns can be parted without two members doing the same work.
struct Grain {
  size_t unit = 1;   // such as a head
  size_t group = 1;  // such as the heads that share a key head; a multiple of the unit
  size_t tiles = 1;  // equal runs, which are best parted alike
};

/// A part for each member, with at least one column.
using Partition = std::vector<Columns>;

/// Parts of whole pieces, as near to the proportions as that allows. Empty if there are too few.
Partition in_pieces(size_t width, size_t piece, std::span<const double> proportions);

/// Parts that end on the grain and on multiples of `block`, as near to the proportions as those allow. Where there are
/// too few groups, several members share one. Empty if there are too few units.
Partition partition(size_t width, Grain grain, size_t block, std::span<const double> proportions);

}  // namespace puna::cluster
