#include "cluster/meeting_points.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "base/error.h"

namespace puna::cluster {
namespace {

/// A value whose columns members could compute apart.
struct Divisible {
  Grain grain;
  /// The work behind it, in products with a square matrix.
  double load = 0;

  /// A meeting costs more than all doing a small product, such as a router's.
  bool is_worth_meeting() const { return load >= 0.5; }
};

using Maybe = std::optional<Divisible>;

Maybe in_runs(Maybe value, size_t columns) {
  if (value)
    value->grain = {std::lcm(value->grain.unit, columns), std::lcm(value->grain.group, columns), value->grain.tiles};
  return value;
}

/// Of a value that is made of two others, column by column.
Maybe both(const Maybe& left, const Maybe& right) {
  if (!left || !right) return left ? left : right;
  return Divisible{{std::lcm(left->grain.unit, right->grain.unit), std::lcm(left->grain.group, right->grain.group),
                    std::max(left->grain.tiles, right->grain.tiles)},
                   left->load + right->load};
}

/// Follows the program forwards. A product's columns can be computed apart, and so can what is made of them, until a
/// product sums over them or an op needs them whole.
class Finder {
 public:
  Finder(const Program& program, const Split& split) : program_(program), split_(split) {
    for (const Op& op : program.ops) {
      for (const Value& value : operands(op).reads) ++readers_[value.id];
    }
  }

  MeetingPoints find() && {
    for (const Op& op : program_.ops) std::visit([this](const auto& kind) { follow(kind); }, op);
    for (const auto& [name, value] : program_.outputs) {
      need_whole(value);
      if (points_.gathered.contains(value.id) && readers_[value.id] == 0) points_.collected.insert(value.id);
    }
    return std::move(points_);
  }

 private:
  Maybe& at(const Value& value) { return values_[value.id]; }

  void need_whole(const Value& value) {
    const Maybe divisible = std::exchange(at(value), std::nullopt);
    if (!divisible || !divisible->is_worth_meeting()) return;
    Partition parts = partition(value.width, divisible->grain, 1, split_.proportions);
    if (!parts.empty()) points_.gathered[value.id] = std::move(parts);
  }

  void require_enough(size_t count, std::string_view what) const {
    if (count < split_.proportions.size()) {
      fail("-sm tensor can share this model among at most {} {}, one for each of a layer's {}, not {}", count,
           split_.members, what, split_.proportions.size());
    }
  }

  Divisible by_heads(const Value& output, size_t heads, size_t groups) const {
    require_enough(heads, "heads");
    return {{output.width / heads, output.width / groups}, 1};
  }

  static Divisible product(const Value& input, const Value& output) {
    return {.load = static_cast<double>(output.width) / static_cast<double>(input.width)};
  }

  void sum(const Value& output, Partition parts, const Value& residual, bool is_plain) {
    points_.summed[output.id] = std::move(parts);
    need_whole(residual);
    if (!is_plain) return;
    const auto is_residual = [&](const auto& entry) { return entry.second.id == residual.id; };
    if (plain_sums_.contains(residual.id) && readers_[residual.id] == 1 &&
        std::ranges::none_of(program_.outputs, is_residual))
      points_.carried.insert(residual.id);
    plain_sums_.insert(output.id);
  }

  template <typename Kind>
  void follow(const Kind& op) {
    if constexpr (ByColumn<Kind>) {
      at(op.output) = at(op.input);
    } else {
      need_all(op);
    }
  }

  void need_all(const Op& op) {
    for (const Value& value : operands(op).reads) need_whole(value);
  }

  void follow(const Linear& op) {
    size_t block = 1;
    for (const Projection& projection : op.projections) block = std::lcm(block, projection.weight->type->block_size);
    const Maybe input = at(op.input);
    const Partition parts = input && input->is_worth_meeting()
                                ? partition(op.input.width, input->grain, block, split_.proportions)
                                : Partition();
    if (parts.empty()) need_whole(op.input);
    for (const Projection& projection : op.projections) {
      if (parts.empty()) {
        at(projection.output) = both(product(op.input, projection.output), at(projection.residual));
      } else {
        sum(projection.output, parts, projection.residual, projection.activation == Activation::none);
      }
    }
  }

  void follow(const GatedLinear& op) {
    need_whole(op.input);
    at(op.output) = both(product(op.input, op.output), product(op.input, op.output));
  }

  void follow(const Experts& op) {
    if (op.hidden) return need_all(op);
    need_whole(op.input);
    require_enough(op.up->shape[0], "experts");
    sum(op.output, in_pieces(op.up->shape[0], 1, split_.proportions), op.residual, true);
  }

  void follow(const HeadLinear& op) {
    const size_t size = op.output.width / op.weight->shape[0];
    at(op.output) = Divisible{{size, size}, 1};
  }

  void follow(const Norm& op) {
    if (op.groups < split_.proportions.size()) return need_all(op);
    at(op.output) = in_runs(both(at(op.input), at(op.residual)), op.output.width / op.groups);
  }

  void follow(const Rotate& op) { at(op.output) = in_runs(at(op.input), op.output.width / op.heads); }

  void follow(const StoreKeys& op) {
    const StreamShape& shape = op.stream.shape;
    at(op.output) =
        Divisible{{shape.key_size, op.output.width / shape.key_heads}, at(op.queries) ? at(op.queries)->load : 0};
  }

  void follow(const Attention& op) {
    const size_t heads = op.queries.width / op.stream.shape.key_size;
    at(op.output) = by_heads(op.output, heads, op.stream.shape.key_heads);
    if (op.log_totals) at(op.log_totals) = by_heads(op.log_totals, heads, op.stream.shape.key_heads);
  }

  void follow(const CausalConvolution& op) { at(op.output) = at(op.input); }
  void follow(const SelectiveScan& op) { at(op.output) = by_heads(op.output, op.steps.width, op.groups); }
  void follow(const KeyValueScan& op) { at(op.output) = by_heads(op.output, op.heads, op.heads); }

  void follow(const DeltaRule& op) {
    const size_t heads = op.rates.width;
    Divisible output = by_heads(op.output, heads, op.is_tiled ? heads : op.key_heads);
    if (op.is_tiled) output.grain.tiles = heads / op.key_heads;
    at(op.output) = output;
  }

  void follow(const SelectColumns& op) {
    Maybe output;
    for (const SelectColumns::Part& part : op.parts) {
      Maybe taken = at(part.input);
      if (!taken) continue;
      const double fraction = static_cast<double>(part.width * op.groups) / static_cast<double>(part.input.width);
      output = both(output, Divisible{.load = taken->load * fraction});
    }
    at(op.output) = op.groups > 1 ? in_runs(output, op.output.width / op.groups) : output;
  }

  void follow(const Combine& op) {
    if (op.right.width == 1) need_whole(op.right);
    Maybe right = at(op.right);
    if (right) {
      const size_t run = op.left.width / op.right.width;
      right->grain = {right->grain.unit * run, right->grain.group * run, right->grain.tiles};
    }
    at(op.output) = both(at(op.left), right);
  }

  const Program& program_;
  const Split& split_;
  std::map<int, size_t> readers_;
  std::map<int, Maybe> values_;
  std::set<int> plain_sums_;  // with no activation after them
  MeetingPoints points_;
};

}  // namespace

MeetingPoints find_meeting_points(const Program& program, const Split& split) { return Finder(program, split).find(); }

}  // namespace puna::cluster
