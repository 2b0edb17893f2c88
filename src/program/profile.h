#pragma once

#include <map>
#include <string>

#include "base/units.h"
#include "program/ops.h"

namespace puna {

struct OpCost {
  double bytes = 0;       // of weights and state, each read once
  double operations = 0;  // two for each product that is added
};

/// Where the time of a program goes, by kind of op and type of weight.
class Profile {
 public:
  void add(const Op& op, Seconds time, OpCost cost);
  void clear() { entries_.clear(); }
  /// The slowest first.
  std::string table() const;

 private:
  struct Entry {
    size_t calls = 0;
    Seconds time{};
    OpCost cost;
  };
  std::map<std::string, Entry> entries_;
};

}  // namespace puna
