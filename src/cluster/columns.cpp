#include "cluster/columns.h"

#include <algorithm>
#include <iterator>

#include "base/pages.h"

namespace puna::cluster {

void Columns::add(Run run) {
  if (run.first >= run.end) return;
  if (runs_.empty() || runs_.back().end < run.first) runs_.push_back(run);
  runs_.back().end = std::max(runs_.back().end, run.end);
}

size_t Columns::size() const {
  size_t count = 0;
  for (const Run& run : runs_) count += run.size();
  return count;
}

std::vector<size_t> Columns::list() const {
  std::vector<size_t> all;
  for (const Run& run : runs_) {
    for (size_t column = run.first; column < run.end; ++column) all.push_back(column);
  }
  return all;
}

Columns Columns::heads(size_t size) const {
  Columns result;
  for (const Run& run : runs_) result.add({run.first / size, divide_up(run.end, size)});
  return result;
}

Columns Columns::times(size_t size) const {
  Columns result;
  for (const Run& run : runs_) result.add({run.first * size, run.end * size});
  return result;
}

Columns Columns::shifted(size_t offset) const {
  Columns result;
  for (const Run& run : runs_) result.add({run.first + offset, run.end + offset});
  return result;
}

Columns Columns::within(size_t first, size_t width) const {
  const auto inside = [&](size_t column) { return std::clamp(column, first, first + width) - first; };
  Columns result;
  for (const Run& run : runs_) result.add({inside(run.first), inside(run.end)});
  return result;
}

Columns Columns::repeated(size_t period, size_t count) const {
  Columns result;
  for (size_t copy = 0; copy < count; ++copy) result = result | shifted(copy * period);
  return result;
}

Columns Columns::places_in(const Columns& part) const {
  Columns result;
  for (const Run& run : runs_) {
    const size_t before = part.within(0, run.first).size();
    result.add({before, before + run.size()});
  }
  return result;
}

Columns Columns::operator|(const Columns& other) const {
  std::vector<Run> both;
  std::ranges::merge(runs_, other.runs_, std::back_inserter(both));
  Columns result;
  for (const Run& run : both) result.add(run);
  return result;
}

}  // namespace puna::cluster
