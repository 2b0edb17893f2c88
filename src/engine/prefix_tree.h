#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/token.h"
#include "engine/sequence.h"

namespace puna {

/// The states that earlier requests left, by their tokens. A state serves every start of its tokens that it can be
/// truncated to, so one tree holds both whole plain sequences and the snapshots of windowed and recurrent ones.
/// States with other scales of the adapters never meet.
class PrefixTree {
 public:
  struct Entry {
    std::vector<Token> tokens;
    Sequence state;
  };

  PrefixTree();
  ~PrefixTree();
  PrefixTree(const PrefixTree&) = delete;
  PrefixTree& operator=(const PrefixTree&) = delete;

  /// `state` is that of a start of `tokens`. States that it makes needless are dropped.
  void insert(std::span<const Token> tokens, const Sequence& state);
  /// A fork of the longest start of `tokens` whose state is known.
  std::optional<Sequence> find(std::span<const Token> tokens, const AdapterScales& scales = {});

  /// How many of the tokens an earlier request began with, whether or not their state is known.
  size_t shared_length(std::span<const Token> tokens, const AdapterScales& scales = {}) const {
    return match(tokens, scales).length;
  }

  /// Gives up the end of the state that was used least recently, or all of it. False when there is none.
  bool evict();
  /// Drops the states that are starts of `tokens`, and those that go on from them.
  void erase(std::span<const Token> tokens);

  size_t size() const { return by_use_.size(); }
  /// Forks of all states with the program's own scales, the most recently used first.
  std::vector<Entry> entries() const;
  /// Forks of the states that serve starts of `tokens`, the longest first.
  std::vector<Entry> entries_along(std::span<const Token> tokens);

 private:
  struct Node;
  struct Match {
    Node* node;     // the last one whose edge matches at all; null for scales that no state has
    size_t length;  // of the tokens that match
  };

  Match match(std::span<const Token> tokens, const AdapterScales& scales) const;
  void erase_from(Match place, size_t length);
  Node* state_at(Match place) const;
  Node* split(Match place);
  void touch(Node& node);
  void drop_state(Node& node);
  void tidy(Node* node);

  std::map<AdapterScales, std::unique_ptr<Node>> roots_;
  std::list<Node*> by_use_;  // the nodes that have a state, the most recently used first
};

}  // namespace puna
