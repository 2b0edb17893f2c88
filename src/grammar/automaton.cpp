// Making languages. Equal ones get one number, which is what keeps the states of a regular language finite.
#include "grammar/automaton.h"

#include <bit>
#include <ranges>
#include <tuple>

#include "base/error.h"

namespace puna::grammar {
namespace {

/// About half a second, and at most 150 MB.
constexpr size_t most_work = size_t{1} << 23;
constexpr size_t most_nodes = size_t{1} << 21;

uint32_t bits_above(uint32_t bit) { return ~(bit | (bit - 1)); }

}  // namespace

Automaton::Automaton() : slots_(1024, unknown), steps_{unknown}, partitions_(1) {
  nodes_ = {{}, {.is_possible = true, .is_complete = true}};
  make({Kind::repeat, byte_range(0, 255), 0, 0, unbounded});
}

void Automaton::spend(size_t work) {
  work_ += work;
  if (work_ > most_work || nodes_.size() > most_nodes) fail("the grammar is too large or too ambiguous");
}

size_t Automaton::find_slot(const Node& node) const {
  uint64_t hash = (uint64_t{node.left} << 32 | node.right) * 0x9e3779b97f4a7c15;
  hash ^= ((uint64_t{node.low} << 32 | node.high) + static_cast<uint64_t>(node.kind)) * 0xbf58476d1ce4e5b9;
  const auto key = [](const Node& each) { return std::tie(each.kind, each.left, each.right, each.low, each.high); };
  for (size_t slot = hash >> (64 - std::countr_zero(slots_.size()));; slot = (slot + 1) & (slots_.size() - 1)) {
    if (slots_[slot] == unknown || key(nodes_[slots_[slot]]) == key(node)) return slot;
  }
}

Language Automaton::append(const Node& node) {
  evaluate(nodes_.emplace_back(node));
  return static_cast<Language>(nodes_.size() - 1);
}

Language Automaton::make(const Node& node) {
  spend(1);
  if (2 * nodes_.size() > slots_.size()) {
    slots_.assign(4 * std::bit_ceil(nodes_.size()), unknown);
    for (Language old = empty + 1; old < nodes_.size(); ++old) slots_[find_slot(nodes_[old])] = old;
  }
  Language& slot = slots_[find_slot(node)];
  if (slot == unknown) slot = append(node);
  return slot;
}

/// True if that changed what is known of the node.
bool Automaton::evaluate(Node& node) const {
  const Node& left = nodes_[node.left];
  const Node& right = nodes_[node.right];
  const auto known = [&]() -> std::pair<bool, bool> {
    switch (node.kind) {
      case Kind::range:
        return {true, false};
      case Kind::sequence:
        return {left.is_possible && right.is_possible, left.is_complete && right.is_complete};
      case Kind::choice:
        return {left.is_possible || right.is_possible, left.is_complete || right.is_complete};
      case Kind::repeat:
        return {node.low == 0 || left.is_possible, node.low == 0 || left.is_complete};
      case Kind::any_order:
        return {node.left == empty ? right.is_possible || is_possible(node.low) : left.is_possible, false};
      case Kind::multiples:
        return {true, node.low == 0};
      case Kind::both:
      case Kind::except:
        return {!node.is_checked || node.is_possible,
                left.is_complete && right.is_complete == (node.kind == Kind::both)};
      case Kind::rule:
      case Kind::escaped:
        return {left.is_possible, left.is_complete};
      case Kind::constant:
        break;
    }
    return {node.is_possible, node.is_complete};
  }();
  const bool is_news = known != std::pair(node.is_possible, node.is_complete);
  std::tie(node.is_possible, node.is_complete) = known;
  return is_news;
}

std::array<Language, 4> Automaton::parts_of(const Node& node) {
  if (node.kind == Kind::any_order) return {node.left, node.right, node.low, node.high};
  return {node.left, node.right};
}

Language Automaton::byte_range(uint8_t first, uint8_t last) {
  return first > last ? nothing : make({Kind::range, 0, 0, first, last});
}

Language Automaton::literal(std::string_view bytes) {
  Language rest = empty;
  for (const uint8_t byte : std::views::reverse(bytes)) rest = sequence(byte_range(byte, byte), rest);
  return rest;
}

/// A sequence is a list that grows at its head, so in a recursive grammar it serves as the stack.
Language Automaton::sequence(Language first, Language second) {
  if (first == nothing || second == nothing) return nothing;
  if (first == empty || second == empty) return first == empty ? second : first;
  heads_.clear();
  for (; nodes_[first].kind == Kind::sequence; first = nodes_[first].right) heads_.push_back(nodes_[first].left);
  heads_.push_back(first);
  for (const Language head : std::views::reverse(heads_)) {
    if (second != anything || !is_complete(head)) second = make({Kind::sequence, head, second});
  }
  return second;
}

Language Automaton::sequence(std::span<const Language> parts) {
  Language rest = empty;
  for (const Language part : std::views::reverse(parts)) rest = sequence(part, rest);
  return rest;
}

/// A set has only one Patricia tree, in whatever order it was put together.
Language Automaton::either(Language first, Language second) {
  if (first == second || second == nothing || first == anything) return first;
  if (first == nothing || second == anything) return second;
  const auto tree = [&](Language set) {
    return nodes_[set].kind == Kind::choice ? nodes_[set] : Node{.low = set, .high = 0};
  };
  if (tree(first).high < tree(second).high) std::swap(first, second);
  const Node wide = tree(first);
  const Node narrow = tree(second);
  if (wide.high == 0 || (narrow.low & bits_above(wide.high)) != wide.low) {
    const uint32_t bit = std::bit_floor(wide.low ^ narrow.low);
    if ((wide.low & bit) != 0) std::swap(first, second);
    return make({Kind::choice, first, second, wide.low & bits_above(bit), bit});
  }
  const bool is_level = wide.high == narrow.high;
  const bool goes_right = (narrow.low & wide.high) != 0;
  const Language left = either(wide.left, is_level ? narrow.left : goes_right ? nothing : second);
  const Language right = either(wide.right, is_level ? narrow.right : goes_right ? second : nothing);
  return make({Kind::choice, left, right, wide.low, wide.high});
}

Language Automaton::repeat(Language part, uint32_t least, uint32_t most) {
  if (least > most) return nothing;
  if (most == 0 || part == empty) return empty;
  if (part == nothing) return least == 0 ? empty : nothing;
  return least == 1 && most == 1 ? part : make({Kind::repeat, part, 0, least, most});
}

Language Automaton::any_order(std::span<const Language> required, std::span<const Language> optional, Language extra,
                              Language separator) {
  Language list = empty;
  Language set = nothing;
  for (const Language item : required) list = sequence(group(item), list);
  for (const Language item : optional) set = either(group(item), set);
  return list == nothing ? nothing : make({Kind::any_order, list, set, extra, separator});
}

Language Automaton::pair(Kind kind, Language first, Language second) {
  const bool is_both = kind == Kind::both;
  if (first == nothing || second == (is_both ? nothing : anything)) return nothing;
  if (second == (is_both ? anything : nothing)) return first;
  if (first == second) return is_both ? first : nothing;
  if (is_both && first == anything) return second;
  return make({kind, first, second});
}

Language Automaton::through(Language marker) {
  return except(sequence(anything, marker), sequence({anything, marker, byte_range(0, 255), anything}));
}

Language Automaton::declare_rule() {
  spend(1);
  // Its number keeps it apart from a group with the same body.
  return append({Kind::rule, nothing, 0, static_cast<uint32_t>(nodes_.size())});
}

/// What is known of a rule spreads to its users, until nothing changes.
void Automaton::finish() {
  std::vector<std::pair<Language, Language>> uses;
  std::vector<Language> changed;
  for (Language user = 0; user < nodes_.size(); ++user) {
    if (evaluate(nodes_[user])) changed.push_back(user);
  }
  if (changed.empty()) return;
  for (Language user = 0; user < nodes_.size(); ++user) {
    if (nodes_[user].is_complete) continue;
    for (const Language part : parts_of(nodes_[user])) {
      if (part > empty && nodes_[part].kind != Kind::range) uses.emplace_back(part, user);
    }
  }
  std::ranges::sort(uses);
  while (!changed.empty()) {
    const Language part = changed.back();
    changed.pop_back();
    for (auto use = std::ranges::lower_bound(uses, std::pair(part, nothing)); use != uses.end() && use->first == part;
         ++use) {
      if (evaluate(nodes_[use->second])) changed.push_back(use->second);
    }
  }
}

/// What a step makes has lower numbers for its parts, so two sweeps do without recursion.
Language Automaton::adopt(const Automaton& grown, Language state) {
  const size_t shared = size();
  if (state < shared) return state;
  std::vector<Language> numbers(state + 1, unknown);
  numbers[state] = nothing;
  for (size_t old = state; old >= shared; --old) {
    if (numbers[old] == unknown) continue;
    for (const Language part : parts_of(grown.nodes_[old])) numbers[part] = nothing;
  }
  const auto own = [&](Language old) { return old < shared ? old : numbers[old]; };
  for (size_t old = shared; old <= state; ++old) {
    if (numbers[old] == unknown) continue;
    const Node& node = grown.nodes_[old];
    const bool is_list = node.kind == Kind::any_order;
    numbers[old] = node.kind == Kind::choice
                       ? either(own(node.left), own(node.right))
                       : make({node.kind, own(node.left), own(node.right), is_list ? own(node.low) : node.low,
                               is_list ? own(node.high) : node.high});
  }
  return numbers[state];
}

}  // namespace puna::grammar
