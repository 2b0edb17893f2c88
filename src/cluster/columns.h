#pragma once

#include <compare>
#include <cstddef>
#include <vector>

namespace puna::cluster {

/// A set of columns, or of heads. Whoever holds such a part of a value keeps it in rising order.
class Columns {
 public:
  struct Run {
    size_t first = 0;
    size_t end = 0;

    size_t size() const { return end - first; }
    auto operator<=>(const Run&) const = default;
  };

  Columns() = default;
  Columns(size_t first, size_t end) { add({first, end}); }

  /// In order, and no two touch.
  const std::vector<Run>& runs() const { return runs_; }
  bool empty() const { return runs_.empty(); }
  size_t size() const;
  std::vector<size_t> list() const;

  /// The heads of that size which hold any of them.
  Columns heads(size_t size) const;
  /// The reverse: all the columns of these heads.
  Columns times(size_t size) const;
  Columns shifted(size_t offset) const;
  /// Those within a run, counted from its start.
  Columns within(size_t first, size_t width) const;
  /// `count` copies, each `period` after the last.
  Columns repeated(size_t period, size_t count) const;
  /// Where they lie in a part that has them all.
  Columns places_in(const Columns& part) const;

  Columns operator|(const Columns& other) const;
  auto operator<=>(const Columns&) const = default;

 private:
  /// It starts no earlier than the last.
  void add(Run run);

  std::vector<Run> runs_;
};

}  // namespace puna::cluster
