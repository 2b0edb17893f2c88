#pragma once

#include <concepts>
#include <map>
#include <set>

#include "cluster/partition.h"
#include "cluster/split.h"

namespace puna::cluster {

/// The ops that make each column of their output of that column of their input, with no weight.
template <typename Kind>
concept ByColumn = std::same_as<Kind, Activate> || std::same_as<Kind, SoftCap> || std::same_as<Kind, Clamp> ||
                   std::same_as<Kind, SelectRows>;

/// Where the members of a tensor split meet, by the ids of values. All find the same.
struct MeetingPoints {
  /// The outputs of products that members add up, with each one's columns of the input, or its experts.
  std::map<int, Partition> summed;
  /// Those of them that only go into another such sum, and so need no meeting of their own.
  std::set<int> carried;
  /// The values that are wanted whole but are costly, with the columns that each member computes.
  std::map<int, Partition> gathered;
  /// Those of them that only the leader needs.
  std::set<int> collected;
};

/// Fails if there are more members than heads or experts.
MeetingPoints find_meeting_points(const Program& program, const Split& split);

}  // namespace puna::cluster
