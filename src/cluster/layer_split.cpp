#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <set>

#include "base/error.h"
#include "cluster/split.h"
#include "program/layer_names.h"

namespace puna::cluster {
namespace {

constexpr size_t leader = 0;

/// The main ops at which a member may start: the first of each layer, and of the output, unless a stream is in use
/// on both sides.
std::vector<size_t> find_starts(const Program& program) {
  std::map<int, size_t> last_users;  // by stream
  size_t last_in_layer = 0;
  for (size_t index = 0; index < program.ops.size(); ++index) {
    if (stage_of(program.ops[index]) != Stage::main) continue;
    const Operands used = operands(program.ops[index]);
    for (const Stream& stream : used.streams) last_users[stream.id] = index;
    for (const Weight& weight : used.weights) last_in_layer = block_of(weight->name) ? index : last_in_layer;
  }
  std::vector<size_t> starts = {0};
  std::optional<size_t> reached;
  size_t tied_until = 0;
  for (size_t index = 0; index < program.ops.size(); ++index) {
    if (stage_of(program.ops[index]) != Stage::main) continue;
    const Operands used = operands(program.ops[index]);
    if (!used.weights.empty()) {
      const std::optional<size_t> layer = index > last_in_layer ? SIZE_MAX : block_of(used.weights.front()->name);
      if (reached && layer > reached && index > tied_until) starts.push_back(index);
      reached = std::max(reached, layer);
    }
    for (const Stream& stream : used.streams) tied_until = std::max(tied_until, last_users[stream.id]);
  }
  return starts;
}

/// The bytes before each start, and at the end all of them. An encoder counts for the first part, and a head that
/// drafts for the last.
std::vector<double> sum_bytes(const Program& program, std::span<const size_t> starts) {
  std::vector<double> sums(starts.size() + 1);
  std::set<Weight> counted;
  for (size_t index = 0; index < program.ops.size(); ++index) {
    const Op& op = program.ops[index];
    const size_t part = stage_of(op) == Stage::source ? 1
                        : stage_of(op) == Stage::head
                            ? starts.size()
                            : static_cast<size_t>(std::ranges::upper_bound(starts, index) - starts.begin());
    for (const Weight& weight : operands(op).weights) {
      // A table is only looked up, and can stay in its file.
      if (!std::holds_alternative<Embed>(op) && !program.host_share.weights.contains(weight->name) &&
          counted.insert(weight).second)
        sums[part] += static_cast<double>(weight->bytes());
    }
  }
  for (size_t part = 1; part < sums.size(); ++part) sums[part] += sums[part - 1];
  return sums;
}

size_t member_at(size_t turn, size_t members) { return (turn + 1) % members; }

/// The first part of each turn. The sum of bytes squared over proportion is least when the bytes are in proportion.
std::vector<size_t> balance(std::span<const double> sums, std::span<const double> proportions) {
  struct Best {
    double cost = std::numeric_limits<double>::infinity();
    std::vector<size_t> firsts;
  };
  std::vector<Best> best(sums.size());  // by the number of parts given out
  best.front().cost = 0;
  for (size_t turn = 0; turn < proportions.size(); ++turn) {
    std::vector<Best> next(sums.size());
    for (size_t end = 1; end < sums.size(); ++end) {
      for (size_t first = 0; first < end; ++first) {
        const double bytes = sums[end] - sums[first];
        const double cost = best[first].cost + bytes * bytes / proportions[member_at(turn, proportions.size())];
        if (cost >= next[end].cost) continue;
        next[end] = {cost, best[first].firsts};
        next[end].firsts.push_back(first);
      }
    }
    best = std::move(next);
  }
  return best.back().firsts;
}

/// The member of each op.
std::vector<size_t> assign(const Program& program, const Split& split) {
  const size_t members = split.proportions.size();
  const std::vector<size_t> starts = find_starts(program);
  if (starts.size() < members) {
    fail(
        "-sm layer can share this model among at most {} {}, not {}: each needs a layer or the output, and layers that "
        "share keys stay together",
        starts.size(), split.members, members);
  }
  std::vector<size_t> firsts = balance(sum_bytes(program, starts), split.proportions);
  for (size_t& first : firsts) first = starts[first];

  std::vector<size_t> owners(program.ops.size());
  std::map<int, size_t> stream_owners;
  for (size_t index = 0; index < owners.size(); ++index) {
    if (stage_of(program.ops[index]) != Stage::main) continue;
    owners[index] =
        member_at(static_cast<size_t>(std::ranges::upper_bound(firsts, index) - firsts.begin()) - 1, members);
    for (const Stream& stream : operands(program.ops[index]).streams) stream_owners[stream.id] = owners[index];
  }
  // In the other stages, an op goes where its stream is, or else where all who read it are.
  std::map<int, std::set<size_t>> readers;  // by value
  for (size_t index = owners.size(); index-- > 0;) {
    const Stage stage = stage_of(program.ops[index]);
    if (stage == Stage::main) continue;
    const Operands used = operands(program.ops[index]);
    const size_t usual = stage == Stage::source ? member_at(0, members) : leader;
    const std::set<size_t>& wanting = readers[used.writes.front().id];
    owners[index] = wanting.size() == 1 ? *wanting.begin() : usual;
    for (const Stream& stream : used.streams) owners[index] = stream_owners.try_emplace(stream.id, usual).first->second;
    for (const Value& value : used.reads) readers[value.id].insert(owners[index]);
  }
  return owners;
}

/// Walks the whole program, so that all members list their hand-overs in one order, and keeps one member's ops.
class Dealer {
 public:
  Dealer(const Program& whole, size_t members, size_t member)
      : whole_(whole), member_(member), share_(whole), held_(members) {
    share_.ops.clear();
    if (member != leader) share_.outputs.clear();
    for (const auto& [name, value] : whole.inputs) {
      for (std::set<int>& values : held_) values.insert(value.id);
      derived_[value.id] = nullptr;
    }
  }

  Program deal(std::span<const size_t> owners) && {
    for (size_t index = 0; index < owners.size(); ++index) {
      const Op& op = whole_.ops[index];
      const Operands used = operands(op);
      const bool is_derived =
          used.weights.empty() && used.streams.empty() &&
          std::ranges::all_of(used.reads, [&](const Value& value) { return derived_.contains(value.id); });
      if (!is_derived) compute(op, owners[index]);
      for (const Value& value : used.writes) {
        writers_[value.id] = owners[index];
        if (is_derived) derived_[value.id] = &op;
      }
      // Not later, where another stage's values would share their memory.
      if (index + 1 == owners.size() || stage_of(whole_.ops[index + 1]) != stage_of(op)) deliver_outputs();
    }
    return std::move(share_);
  }

 private:
  void compute(const Op& op, size_t member) {
    const Operands used = operands(op);
    for (const Value& value : used.reads) supply(value, member);
    for (const Value& value : used.writes) held_[member].insert(value.id);
    if (member == member_) share_.ops.push_back(op);
  }

  void supply(const Value& value, size_t member) {
    if (!held_[member].insert(value.id).second) return;
    if (const auto derived = derived_.find(value.id); derived != derived_.end())
      return compute(*derived->second, member);
    const size_t writer = writers_.at(value.id);
    constexpr Exchange::Kind kind = Exchange::Kind::hand_over;
    if (writer == member_) {
      share_.ops.emplace_back(Exchange{
          .kind = kind, .input = value, .peer = member, .output = share_.new_value(value.rows, 0, value.stage)});
    }
    if (member == member_) share_.ops.emplace_back(Exchange{.kind = kind, .peer = writer, .output = value});
  }

  void deliver_outputs() {
    for (const auto& [name, value] : whole_.outputs) {
      if (writers_.contains(value.id)) supply(value, leader);
    }
  }

  const Program& whole_;
  size_t member_;
  Program share_;
  std::vector<std::set<int>> held_;  // by member
  std::map<int, size_t> writers_;
  /// Values that come from the inputs alone, such as RoPE's angles, which are quicker to compute than to send.
  std::map<int, const Op*> derived_;
};

}  // namespace

Program share_by_layer(const Program& program, const Split& split, size_t member) {
  return Dealer(program, split.proportions.size(), member).deal(assign(program, split));
}

}  // namespace puna::cluster
