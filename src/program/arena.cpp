#include <algorithm>
#include <map>

#include "base/pages.h"
#include "program/passes.h"

namespace puna {

ArenaPlan plan_arena(const Program& program, const RowCounts& capacity) {
  const size_t whole_step = program.ops.size();
  std::vector<size_t> last_use(static_cast<size_t>(program.value_count));
  for (size_t index = 0; index < program.ops.size(); ++index) {
    for (const Value& value : operands(program.ops[index]).reads) last_use[value.id] = index;
  }
  for (const auto* named : {&program.inputs, &program.outputs}) {
    for (const auto& [name, value] : *named) last_use[value.id] = whole_step;
  }

  struct Tenant {
    size_t end;
    size_t last_use;
  };
  std::map<size_t, Tenant> tenants;  // by offset
  ArenaPlan plan{.offsets = std::vector<size_t>(last_use.size())};
  // The lowest gap that fits, so that a step keeps returning to memory that is already in the cache.
  const auto place = [&](const Value& value) {
    const size_t bytes = round_up(std::max<size_t>(value.bytes(capacity), 1), cache_line);
    size_t offset = 0;
    for (const auto& [begin, tenant] : tenants) {
      if (begin - offset >= bytes) break;
      offset = tenant.end;
    }
    tenants[offset] = {offset + bytes, last_use[value.id]};
    plan.offsets[value.id] = offset;
    plan.bytes = std::max(plan.bytes, offset + bytes);
  };

  for (const auto& [name, value] : program.inputs) place(value);
  for (size_t index = 0; index < program.ops.size(); ++index) {
    for (const Value& value : operands(program.ops[index]).writes) place(value);
    std::erase_if(tenants, [&](const auto& entry) { return entry.second.last_use <= index; });
  }
  return plan;
}

}  // namespace puna
