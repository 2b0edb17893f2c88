#include "program/adapt.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "program/passes.h"

namespace puna {
namespace {

class Adaptation {
 public:
  Adaptation(Program& program, size_t adapters)
      : program_(program), scales_(program.inputs["adapter_scales"] = program.new_value(Rows::tokens, adapters)) {}

  void add(const Op& op) {
    if (const auto* embed = std::get_if<Embed>(&op)) return add_lookup(*embed);
    if (std::ranges::all_of(multiplied_weights(op), [](const Weight& weight) { return weight->updates.empty(); }))
      return program_.ops.push_back(op);
    for (const Op& plain : plain_form(program_, op)) {
      const auto* linear = std::get_if<Linear>(&plain);
      linear != nullptr ? add_product(*linear) : program_.ops.push_back(plain);
    }
  }

  std::set<Weight> applied;

 private:
  void add_lookup(const Embed& op) {
    Value sum = op.output;
    for (const LowRankUpdate& update : op.table->updates) {
      if (!update.is_lookup) continue;
      const Value narrow = like(sum, update.down->columns());
      program_.ops.emplace_back(Embed{op.ids, update.down, op.scale, narrow});
      sum = add_later(update, narrow, sum);
    }
    finish(Embed{op.ids, op.table, op.scale, sum});
  }

  /// Of one projection, with no activation and no residual.
  void add_product(Linear op) {
    Value& sum = op.projections.front().output;
    for (const LowRankUpdate& update : op.projections.front().weight->updates) {
      if (update.is_lookup) continue;
      const Value narrow = like(sum, update.down->rows());
      program_.ops.emplace_back(Linear{op.input, {{.weight = update.down, .output = narrow}}});
      sum = add_later(update, narrow, sum);
    }
    finish(op);
  }

  /// The update is to write `sum`. Gives the value that it adds to, which the op then writes in its place.
  Value add_later(const LowRankUpdate& update, Value narrow, Value sum) {
    const Value scaled = like(narrow, narrow.width);
    program_.ops.emplace_back(Combine{narrow, scale_of(update.adapter, narrow), Arithmetic::multiply, nullptr, scaled});
    const Value before = like(sum, sum.width);
    later_.emplace_back(Linear{scaled, {{.weight = update.up, .residual = before, .output = sum}}});
    applied.insert(update.down);
    return before;
  }

  void finish(Op op) {
    program_.ops.push_back(std::move(op));
    program_.ops.insert(program_.ops.end(), later_.rbegin(), later_.rend());
    later_.clear();
  }

  Value scale_of(size_t adapter, const Value& rows) {
    Value& column = columns_[{adapter, rows.rows, rows.stage}];
    if (column) return column;
    Value all = scales_;
    if (rows.rows == Rows::outputs)
      program_.ops.emplace_back(SelectRows{scales_, program_.inputs.at("output_rows"), all = like(rows, all.width)});
    program_.ops.emplace_back(SelectColumns{.parts = {{all, adapter, 1}}, .output = column = like(rows, 1)});
    return column;
  }

  Value like(const Value& value, size_t width) { return program_.new_value(value.rows, width, value.stage); }

  Program& program_;
  Value scales_;
  std::map<std::tuple<size_t, Rows, Stage>, Value> columns_;
  std::vector<Op> later_;  // last first
};

}  // namespace

std::set<Weight> add_updates(Program& program, size_t adapters) {
  program.adapter_scales.assign(adapters, 1);
  Adaptation adaptation(program, adapters);
  for (const Op& op : std::exchange(program.ops, {})) adaptation.add(op);
  return std::move(adaptation.applied);
}

}  // namespace puna
