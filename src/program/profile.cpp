#include "program/profile.h"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

namespace puna {

void Profile::add(const Op& op, Seconds time, OpCost cost) {
  std::string name(op_name(op));
  for (const Weight& weight : operands(op).weights) {
    const std::string type = fmt::format(" {}", weight->type->name);
    if (weight->shape.size() > 1 && name.find(type) == std::string::npos) name += type;
  }
  Entry& entry = entries_[name];
  entry = {
      entry.calls + 1, entry.time + time, {entry.cost.bytes + cost.bytes, entry.cost.operations + cost.operations}};
}

std::string Profile::table() const {
  std::vector<std::pair<std::string, Entry>> rows(entries_.begin(), entries_.end());
  std::ranges::sort(rows, std::greater(), [](const auto& row) { return row.second.time; });
  Seconds total{};
  for (const auto& [name, entry] : rows) total += entry.time;
  std::string text = fmt::format("{:<28}{:>8}{:>11}{:>8}{:>8}{:>8}", "op", "calls", "ms", "share", "GB/s", "GOP/s");
  for (const auto& [name, entry] : rows) {
    const auto rate = [time = entry.time](double amount) {
      return amount == 0 ? "" : fmt::format("{:.1f}", amount / time.count() / 1e9);
    };
    text += fmt::format("\n{:<28}{:>8}{:>11.2f}{:>7.1f}%{:>8}{:>8}", name, entry.calls, entry.time.count() * 1000,
                        100 * (entry.time / total), rate(entry.cost.bytes), rate(entry.cost.operations));
  }
  return text;
}

}  // namespace puna
