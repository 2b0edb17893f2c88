#include "engine/prefix_tree.h"

#include <algorithm>
#include <map>
#include <utility>

namespace puna {
namespace {

/// A long state goes from its end, since its start is the likeliest to be asked for again.
constexpr size_t evicted_tokens = 4 * page_tokens;

}  // namespace

/// Every node but a root has a state or several children.
struct PrefixTree::Node {
  Node* parent = nullptr;
  std::vector<Token> edge;  // the tokens after the parent's
  size_t length = 0;        // with those before
  std::map<Token, std::unique_ptr<Node>> children;
  std::optional<Sequence> state;
  std::list<Node*>::iterator use;

  Node* adopt(std::unique_ptr<Node> child) {
    child->parent = this;
    const Token first = child->edge.front();
    return (children[first] = std::move(child)).get();
  }
};

PrefixTree::PrefixTree() = default;
PrefixTree::~PrefixTree() = default;

PrefixTree::Match PrefixTree::match(std::span<const Token> tokens, const AdapterScales& scales) const {
  const auto root = roots_.find(scales);
  if (root == roots_.end()) return {nullptr, 0};
  Match place{root->second.get(), 0};
  while (place.length == place.node->length && place.length < tokens.size()) {
    const auto child = place.node->children.find(tokens[place.length]);
    if (child == place.node->children.end()) break;
    place.node = child->second.get();
    const std::vector<Token>& edge = place.node->edge;
    place.length += static_cast<size_t>(std::ranges::mismatch(edge, tokens.subspan(place.length)).in1 - edge.begin());
  }
  return place;
}

/// A node whose state can be truncated to exactly this place. If the nearest on a branch cannot, no later one can.
PrefixTree::Node* PrefixTree::state_at(Match place) const {
  if (place.length == 0) return nullptr;
  if (place.node->state) return place.node->state->can_truncate(place.length) ? place.node : nullptr;
  for (const auto& [token, child] : place.node->children) {
    if (Node* node = state_at({child.get(), place.length})) return node;
  }
  return nullptr;
}

PrefixTree::Node* PrefixTree::split(Match place) {
  Node& lower = *place.node;
  if (place.length == lower.length) return &lower;
  Node& parent = *lower.parent;
  const auto cut = lower.edge.begin() + static_cast<ptrdiff_t>(place.length - parent.length);
  auto upper = std::make_unique<Node>(Node{.edge = {lower.edge.begin(), cut}, .length = place.length});
  lower.edge = {cut, lower.edge.end()};
  upper->adopt(std::move(parent.children.at(upper->edge.front())));
  return parent.adopt(std::move(upper));
}

void PrefixTree::touch(Node& node) { by_use_.splice(by_use_.begin(), by_use_, node.use); }

void PrefixTree::drop_state(Node& node) {
  by_use_.erase(node.use);
  node.state.reset();
  tidy(&node);
}

/// Removes a node that has lost its reason to be. Its child, if it has one, takes its place.
void PrefixTree::tidy(Node* node) {
  if (node->parent == nullptr || node->state || node->children.size() > 1) return;
  Node* parent = node->parent;
  if (node->children.empty()) {
    parent->children.erase(Token{node->edge.front()});
    return tidy(parent);
  }
  std::unique_ptr<Node> child = std::move(node->children.begin()->second);
  child->edge.insert(child->edge.begin(), node->edge.begin(), node->edge.end());
  parent->adopt(std::move(child));
}

void PrefixTree::insert(std::span<const Token> tokens, const Sequence& state) {
  tokens = tokens.first(state.length());
  if (tokens.empty()) return;
  // Clients may ask for ever new scales.
  std::erase_if(roots_, [](const auto& root) { return root.second->children.empty(); });
  if (!roots_.contains(state.adapter_scales())) roots_[state.adapter_scales()] = std::make_unique<Node>();
  const Match place = match(tokens, state.adapter_scales());
  if (Node* known = place.length == tokens.size() ? state_at(place) : nullptr) return touch(*known);
  Node* node = split(place);
  if (place.length < tokens.size()) {
    const std::span<const Token> rest = tokens.subspan(place.length);
    node = node->adopt(std::make_unique<Node>(Node{.edge = {rest.begin(), rest.end()}, .length = tokens.size()}));
  }
  node->state = state;
  node->use = by_use_.insert(by_use_.begin(), node);
  for (Node* above = node->parent; above != nullptr;) {
    Node& earlier = *std::exchange(above, above->parent);
    if (earlier.state && state.can_truncate(earlier.length)) drop_state(earlier);
  }
}

std::optional<Sequence> PrefixTree::find(std::span<const Token> tokens, const AdapterScales& scales) {
  for (Match place = match(tokens, scales); place.length > 0;
       place = {place.node->parent, place.node->parent->length}) {
    if (Node* node = state_at(place)) {
      touch(*node);
      std::optional<Sequence> fork = node->state;
      fork->truncate(place.length);
      return fork;
    }
  }
  return std::nullopt;
}

bool PrefixTree::evict() {
  if (by_use_.empty()) return false;
  Node& node = *by_use_.back();
  if (node.children.empty() && node.edge.size() > evicted_tokens &&
      node.state->can_truncate(node.length - evicted_tokens)) {
    node.length -= evicted_tokens;
    node.edge.resize(node.edge.size() - evicted_tokens);
    node.state->truncate(node.length);
  } else {
    drop_state(node);
  }
  return true;
}

void PrefixTree::erase(std::span<const Token> tokens) {
  for (const auto& [scales, root] : roots_) erase_from(match(tokens, scales), tokens.size());
}

void PrefixTree::erase_from(Match place, size_t length) {
  std::vector<Node*> gone;
  if (length > 0 && place.length == length) gone.push_back(place.node);
  for (size_t index = 0; index < gone.size(); ++index) {
    for (const auto& [token, child] : gone[index]->children) gone.push_back(child.get());
  }
  for (Node* node = gone.empty() ? place.node : place.node->parent; node != nullptr; node = node->parent) {
    if (node->length <= place.length) gone.push_back(node);
  }
  std::erase_if(gone, [](const Node* node) { return !node->state; });
  for (Node* node : gone) drop_state(*node);
}

std::vector<PrefixTree::Entry> PrefixTree::entries() const {
  std::vector<Entry> all;
  for (const Node* holder : by_use_) {
    if (!holder->state->adapter_scales().empty()) continue;
    std::vector<Token> tokens(holder->length);
    for (const Node* node = holder; node->parent != nullptr; node = node->parent) {
      std::ranges::copy(node->edge, &tokens[node->parent->length]);
    }
    all.push_back({std::move(tokens), *holder->state});
  }
  return all;
}

std::vector<PrefixTree::Entry> PrefixTree::entries_along(std::span<const Token> tokens) {
  std::vector<Entry> along;
  while (std::optional<Sequence> state = find(tokens)) {
    tokens = tokens.first(state->length());
    along.push_back({{tokens.begin(), tokens.end()}, *state});
    while (!tokens.empty() && state->can_truncate(tokens.size())) tokens = tokens.first(tokens.size() - 1);
  }
  return along;
}

}  // namespace puna
