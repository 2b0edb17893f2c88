// What is left of a language after a byte.
#include <utility>

#include "base/error.h"
#include "grammar/automaton.h"
#include "grammar/json_value.h"

namespace puna::grammar {
namespace {

constexpr size_t most_depth = 2000;

class LeftRecursion : public Error {
 public:
  using Error::Error;
};

}  // namespace

/// Bounds the recursion.
class Automaton::Descent {
 public:
  explicit Descent(Automaton& automaton) : depth_(automaton.depth_) {
    if (depth_ == most_depth) fail("the grammar nests more than {} deep", most_depth);
    automaton.spend(1);
    ++depth_;
  }
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  ~Descent() { --depth_; }

 private:
  size_t& depth_;
};

bool Automaton::is_left_recursive(Language rule) {
  try {
    partition_of(rule);
    return false;
  } catch (const LeftRecursion&) {
    return true;
  }
}

Automaton::ByteSet Automaton::find_starts(const Node& node) {
  ByteSet starts;
  const auto add = [&](Language part) {
    const uint32_t partition = partition_of(part);
    starts |= partitions_[partition].starts;
  };
  const auto set_apart = [&](size_t first, size_t last) { starts.set(first).set((last + 1) % 256); };
  switch (node.kind) {
    case Kind::range:
      set_apart(node.low, node.high);
      break;
    case Kind::multiples:
      for (size_t digit = '0'; digit <= '9'; ++digit) set_apart(digit, digit);
      break;
    case Kind::any_order: {
      std::vector<Language> items = {node.low};
      list_items(node.left, items);
      list_items(node.right, items);
      std::ranges::for_each(items, add);
      break;
    }
    case Kind::escaped:
      set_apart(0, 31);
      set_apart('"', '"');
      set_apart('\\', '\\');
      [[fallthrough]];
    default:
      if (node.left > empty) add(node.left);
      if (node.right > empty && (node.kind != Kind::sequence || is_complete(node.left))) add(node.right);
  }
  return starts.set(0);
}

uint32_t Automaton::partition_of(Language language) {
  if (nodes_[language].partition != 0) return nodes_[language].partition;
  const Descent descent(*this);
  if (std::exchange(nodes_[language].is_busy, true)) throw LeftRecursion("a rule starts with itself");
  const ByteSet starts = find_starts(Node(nodes_[language]));
  const auto [known, is_new] = partition_numbers_.try_emplace(starts, partitions_.size());
  if (is_new) {
    spend(64);
    Partition& fresh = partitions_.emplace_back(Partition{starts});
    for (size_t byte = 1; byte < 256; ++byte) fresh.part[byte] = fresh.part[byte - 1] + (starts[byte] ? 1 : 0);
    for (size_t byte = 256; byte-- > 0;)
      fresh.last[byte] = byte == 255 || starts[byte + 1] ? byte : fresh.last[byte + 1];
  }
  const size_t parts = partitions_[known->second].part.back() + size_t{1};
  spend(parts / 4);
  nodes_[language].first_step = static_cast<uint32_t>(steps_.size());
  steps_.resize(steps_.size() + parts, unknown);
  return nodes_[language].partition = known->second;
}

Language Automaton::step(Language from, std::string_view text) {
  for (const uint8_t byte : text) from = step(from, byte);
  return from;
}

Language Automaton::find_step(Language from, uint8_t byte) {
  const Descent descent(*this);
  const uint32_t partition = partition_of(from);
  const Node node = nodes_[from];
  const Language to = node.is_possible ? derive(node, byte) : nothing;
  return steps_[node.first_step + partitions_[partition].part[byte]] = to;
}

Language Automaton::derive(const Node& node, uint8_t byte) {
  switch (node.kind) {
    case Kind::constant:
      break;
    case Kind::range:
      return byte >= node.low && byte <= node.high ? empty : nothing;
    case Kind::sequence: {
      const Language skipped = is_complete(node.left) ? step(node.right, byte) : nothing;
      return either(sequence(step(node.left, byte), node.right), skipped);
    }
    case Kind::choice:
      return either(step(node.left, byte), step(node.right, byte));
    case Kind::repeat: {
      const Language begun = step(node.left, byte);
      if (begun == nothing) break;
      const uint32_t least = node.low == 0 || is_complete(node.left) ? 0 : node.low - 1;
      return sequence(begun, repeat(node.left, least, node.high == unbounded ? unbounded : node.high - 1));
    }
    case Kind::any_order:
      return derive_any_order(node, byte);
    case Kind::multiples:
      if (byte < '0' || byte > '9') break;
      return make({Kind::multiples, 0, 0, static_cast<uint32_t>((uint64_t{node.low} * 10 + byte - '0') % node.high),
                   node.high});
    case Kind::rule:
      return step(node.left, byte);
    case Kind::both:
    case Kind::except: {
      const Language left = step(node.left, byte);
      return left == nothing ? nothing : checked(pair(node.kind, left, step(node.right, byte)));
    }
    case Kind::escaped:
      if (byte < ' ' || byte == '"') break;
      return byte == '\\' ? derive_escape(node.left) : escaped(step(node.left, byte));
  }
  return nothing;
}

/// What may follow a backslash.
Language Automaton::derive_escape(Language text) {
  // Most of the characters lead to the same state.
  std::vector<std::pair<Language, Language>> spellings;
  for (char character = 0; character <= '\\'; ++character) {
    const bool is_escaped = character < ' ' || character == '"' || character == '\\';
    const Language next = is_escaped ? step(text, static_cast<uint8_t>(character)) : nothing;
    if (next == nothing) continue;
    if (spellings.empty() || spellings.back().first != next) spellings.emplace_back(next, nothing);
    spellings.back().second = either(spellings.back().second, literal(escape_json({&character, 1}).substr(1)));
  }
  Language all = nothing;
  for (const auto& [next, spelling] : spellings) all = either(all, sequence(spelling, escaped(next)));
  return all;
}

void Automaton::list_items(Language list, std::vector<Language>& items) const {
  for (; nodes_[list].kind == Kind::sequence || nodes_[list].kind == Kind::choice; list = nodes_[list].right)
    list_items(nodes_[list].left, items);
  if (list > empty) items.push_back(list);
}

Language Automaton::without(Language choice, Language item) {
  const Node node = nodes_[choice];
  if (node.kind != Kind::choice) return choice == item ? nothing : choice;
  return (item & node.high) == 0 ? either(without(node.left, item), node.right)
                                 : either(node.left, without(node.right, item));
}

Language Automaton::derive_any_order(const Node& node, uint8_t byte) {
  Language all = nothing;
  const auto add = [&](Language item, Language required, Language optional_items) {
    const Language more = sequence(node.high, make({Kind::any_order, required, optional_items, node.low, node.high}));
    const Language rest = required != empty ? more : is_possible(more) ? optional(more) : empty;
    all = either(all, sequence(group(step(item, byte)), rest));
  };
  std::vector<Language> items;
  list_items(node.left, items);
  for (size_t index = 0; index < items.size(); ++index) {
    if (step(items[index], byte) == nothing) continue;
    std::vector<Language> others = items;
    others.erase(others.begin() + static_cast<ptrdiff_t>(index));
    add(items[index], sequence(others), node.right);
  }
  items.clear();
  list_items(node.right, items);
  for (const Language item : items) {
    if (step(item, byte) != nothing) add(item, node.left, without(node.right, item));
  }
  if (step(node.low, byte) != nothing) add(node.low, node.left, node.right);
  return all;
}

/// The language, or `nothing` if it is a pair that no string satisfies. The search is breadth first, since an end is
/// mostly near even where a count is large.
Language Automaton::checked(Language language) {
  const Kind kind = nodes_[language].kind;
  const auto is_open = [&](Language each) {
    const Node& node = nodes_[each];
    return (node.kind == Kind::both || node.kind == Kind::except) && !node.is_checked && !node.is_complete;
  };
  if (!is_open(language)) return is_possible(language) ? language : nothing;
  const Descent descent(*this);
  std::vector<Language> queue = {language};
  std::unordered_map<Language, Language> sources = {{language, nothing}};
  for (size_t index = 0; index < queue.size(); ++index) {
    const Node node = nodes_[queue[index]];
    bool is_found = false;
    for_each_run(node.left, node.right, [&](uint8_t byte, uint8_t /*last*/) {
      const Language left = is_found ? nothing : step(node.left, byte);
      if (left == nothing) return;
      const Language right = step(node.right, byte);
      const Language next = pair(kind, left, right);
      if (next == left || next == right || !is_open(next)) {
        is_found = is_possible(next);
      } else if (sources.try_emplace(next, queue[index]).second) {
        spend(4);
        queue.push_back(next);
      }
    });
    if (!is_found) continue;
    for (Language on_path = queue[index]; on_path != nothing; on_path = sources[on_path])
      nodes_[on_path].is_checked = true;
    return language;
  }
  for (const Language dead : queue) {
    nodes_[dead].is_checked = true;
    nodes_[dead].is_possible = false;
  }
  return nothing;
}

}  // namespace puna::grammar
