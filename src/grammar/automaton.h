#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace puna::grammar {

/// A set of byte strings, by its number in an Automaton. It is also a state: the strings that may still follow.
using Language = uint32_t;

inline constexpr Language nothing = 0;
inline constexpr Language empty = 1;     // only the string of no bytes
inline constexpr Language anything = 3;  // any bytes, UTF-8 or not
inline constexpr uint32_t unbounded = UINT32_MAX;

/// Languages, each kept once, and the steps between them, which are Brzozowski's derivatives. A step is worked out when
/// it is first taken, so a count or a recursion costs nothing until a text reaches it. No step leads to a dead end.
///
/// Any method fails when a grammar takes too much work. A copy has the same numbers.
class Automaton {
 public:
  Automaton();

  Language byte_range(uint8_t first, uint8_t last);
  Language literal(std::string_view bytes);
  Language sequence(Language first, Language second);
  Language sequence(std::span<const Language> parts);
  Language sequence(std::initializer_list<Language> parts) { return sequence(std::span(parts.begin(), parts.end())); }
  Language either(Language first, Language second);
  Language optional(Language part) { return either(part, empty); }
  Language repeat(Language part, uint32_t least = 0, uint32_t most = unbounded);
  /// One item or more in any order, with the separator between: each required one once, each optional one at most once,
  /// and any number of `extra`. No item may be empty.
  Language any_order(std::span<const Language> required, std::span<const Language> optional, Language extra,
                     Language separator);
  /// Digits whose number the divisor divides.
  Language multiples(uint32_t divisor) { return make({Kind::multiples, 0, 0, 0, divisor}); }
  /// The same language as one piece, which a sequence need not copy.
  Language group(Language body) { return body <= empty ? body : make({Kind::rule, body}); }

  // These take no rule.
  Language both(Language first, Language second) { return checked(pair(Kind::both, first, second)); }
  Language except(Language first, Language second) { return checked(pair(Kind::except, first, second)); }
  /// As the inside of a JSON string spells it.
  Language escaped(Language text) { return text <= empty ? text : make({Kind::escaped, text}); }
  /// Any bytes, up to and with the first occurrence of the marker.
  Language through(Language marker);

  /// A language that may be used before it is defined. Nothing that uses it can be stepped until `finish`.
  Language declare_rule();
  void define_rule(Language rule, Language body) { nodes_[rule].left = body; }
  void finish();
  /// Whether the rule can reach itself without taking a byte.
  bool is_left_recursive(Language rule);

  bool is_possible(Language language) const { return nodes_[language].is_possible; }
  /// Whether a text may end here.
  bool is_complete(Language language) const { return nodes_[language].is_complete; }
  bool matches(Language language, std::string_view text) { return is_complete(step(language, text)); }

  Language step(Language from, uint8_t byte) {
    const Node& node = nodes_[from];
    const Language known = steps_[node.first_step + partitions_[node.partition].part[byte]];
    return known != unknown ? known : find_step(from, byte);
  }
  Language step(Language from, std::string_view text);

  /// Calls `visit(first byte, last byte)` for runs of bytes that each of the two languages treats alike.
  template <typename Visit>
  void for_each_run(Language one, Language other, const Visit& visit) {
    const uint32_t first_partition = partition_of(one);
    const uint32_t second_partition = partition_of(other);
    for (unsigned byte = 0; byte < 256;) {
      const uint8_t last = std::min(partitions_[first_partition].last[byte], partitions_[second_partition].last[byte]);
      visit(static_cast<uint8_t>(byte), last);
      byte = last + 1U;
    }
  }

  size_t size() const { return nodes_.size(); }
  /// Takes a state over from a copy of this automaton that has grown since.
  Language adopt(const Automaton& grown, Language state);
  void spend(size_t work);
  /// Starts the count of work again.
  void rest() { work_ = 0; }

 private:
  static constexpr Language unknown = UINT32_MAX;
  using ByteSet = std::bitset<256>;

  /// What `left`, `right`, `low` and `high` are in each:
  enum class Kind : uint8_t {
    constant,
    range,      // low and high: bytes
    sequence,   // left, which is no sequence, and right
    choice,     // left and right, as a Patricia tree of numbers that share the bits of `low` above the bit `high`
    repeat,     // left, from low to high times
    any_order,  // a sequence of the required, a choice of the optional, the extra, the separator
    multiples,  // low: the remainder so far; high: the divisor
    rule,       // left
    both,       // left and right
    except,     // left, but not right
    escaped     // left
  };

  struct Node {
    Kind kind = Kind::constant;
    uint32_t left = 0;
    uint32_t right = 0;
    uint32_t low = 0;
    uint32_t high = 0;
    bool is_possible = false;
    bool is_complete = false;
    bool is_checked = false;  // of `both` and `except`, which count as possible until then
    bool is_busy = false;     // its partition is being found
    // Until these are found, they lead to a step that is unknown.
    uint32_t partition = 0;
    uint32_t first_step = 0;
  };

  /// Runs of bytes that lead to the same state.
  struct Partition {
    ByteSet starts;
    std::array<uint8_t, 256> part{};
    std::array<uint8_t, 256> last{};  // of a byte's run
  };

  class Descent;

  Language make(const Node& node);
  Language append(const Node& node);
  size_t find_slot(const Node& node) const;
  bool evaluate(Node& node) const;
  static std::array<Language, 4> parts_of(const Node& node);
  Language pair(Kind kind, Language first, Language second);
  Language checked(Language language);

  uint32_t partition_of(Language language);
  ByteSet find_starts(const Node& node);
  Language find_step(Language from, uint8_t byte);
  Language derive(const Node& node, uint8_t byte);
  Language derive_any_order(const Node& node, uint8_t byte);
  Language derive_escape(Language text);
  Language without(Language choice, Language item);
  void list_items(Language list, std::vector<Language>& items) const;

  std::vector<Node> nodes_;
  std::vector<Language> slots_;  // open addressing; a power of two, at most half full
  std::vector<Language> steps_;
  std::vector<Partition> partitions_;
  std::unordered_map<ByteSet, uint32_t> partition_numbers_;
  std::vector<Language> heads_;  // kept so that `sequence` allocates nothing
  size_t depth_ = 0;
  size_t work_ = 0;
};

}  // namespace puna::grammar
