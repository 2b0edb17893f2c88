#include "grammar/token_index.h"

#include "text/tokenizer.h"

namespace puna::grammar {
namespace {

std::vector<TokenIndex::Spelling> spell_all(const Tokenizer& tokenizer, size_t size) {
  std::vector<TokenIndex::Spelling> tokens;
  tokens.reserve(size);
  for (Token token = 0; static_cast<size_t>(token) < size; ++token)
    tokens.push_back(
        {std::string(tokenizer.bytes(token)), tokenizer.is_control(token), tokenizer.ends_generation(token)});
  return tokens;
}

}  // namespace

TokenTrie::TokenTrie(std::vector<Entry> entries) {
  std::ranges::stable_sort(entries, {}, &Entry::bytes);
  std::vector<uint32_t> path;
  const auto climb_to = [&](size_t depth) {
    for (; path.size() > depth; path.pop_back()) nodes_[path.back()].next = static_cast<uint32_t>(nodes_.size());
  };
  std::string_view previous;
  for (const auto& [bytes, token, length] : entries) {
    climb_to(static_cast<size_t>(std::ranges::mismatch(bytes, previous).in1 - bytes.begin()));
    while (path.size() < bytes.size()) {
      nodes_.push_back({.depth = static_cast<uint16_t>(path.size()), .byte = static_cast<uint8_t>(bytes[path.size()])});
      path.push_back(static_cast<uint32_t>(nodes_.size() - 1));
    }
    for (const uint32_t above : path) nodes_[above].longest = std::max(nodes_[above].longest, length);
    Token& own = nodes_[path.back()].token;
    // Byte tokens come first in a vocabulary, and a model prefers the ordinary token with the same bytes.
    if (own >= 0) twins_.emplace_back(token, own);
    own = token;
    previous = bytes;
    depth_ = std::max(depth_, bytes.size());
  }
  climb_to(0);
  std::ranges::reverse(twins_);
}

void TokenTrie::mark(Automaton& automaton, Language state, size_t known_length, TokenMask& mask) const {
  std::vector<Language> states(depth_ + 1, state);
  for (size_t index = 0; index < nodes_.size();) {
    const Node& node = nodes_[index];
    const Language next = node.longest <= known_length ? nothing : automaton.step(states[node.depth], node.byte);
    if (next == nothing) {
      index = node.next;
      continue;
    }
    if (node.token >= 0) mask.set(node.token);
    states[node.depth + 1] = next;
    ++index;
  }
  for (const auto& [token, twin] : twins_) {
    if (mask.has(token)) mask.set(twin);
  }
}

std::pair<size_t, Token> TokenTrie::find_longest(std::string_view text) const {
  std::pair<size_t, Token> longest;
  for (size_t index = 0, depth = 0; index < nodes_.size() && depth < text.size() && nodes_[index].depth == depth;) {
    const Node& node = nodes_[index];
    const bool is_on_path = node.byte == static_cast<uint8_t>(text[depth]);
    index = is_on_path ? index + 1 : node.next;
    depth += is_on_path ? 1 : 0;
    if (is_on_path && node.token >= 0) longest = {depth, node.token};
  }
  return longest;
}

/// All but those that end a JSON string or start a tag.
CharacterSet TokenIndex::plain_characters() {
  return CharacterSet{{0, 31}, {'"', '"'}, {'<', '<'}, {'\\', '\\'}}.complement();
}

TokenIndex::TokenIndex(const Tokenizer& tokenizer, size_t size) : TokenIndex(spell_all(tokenizer, size)) {}

TokenIndex::TokenIndex(std::vector<Spelling> tokens)
    : bytes_(tokens.size()), plain_masks_(longest_plain + 1, TokenMask(tokens.size())), all_(tokens.size()) {
  Automaton automaton;
  const Language plain_text = automaton.repeat(plain_characters().language(automaton));
  std::vector<TokenTrie::Entry> plain;
  std::vector<TokenTrie::Entry> others;
  for (Token token = 0; static_cast<size_t>(token) < tokens.size(); ++token) {
    auto& [spelling, is_control, is_ending] = tokens[token];
    if (is_ending) endings_.push_back(token);
    if (is_control && !spelling.empty()) controls_.emplace_back(spelling, token);
    // A token of no bytes would make no progress, and one with the mark could pass for a control token.
    const bool is_text =
        spelling.size() <= UINT16_MAX && spelling.find(static_cast<char>(control_mark)) == spelling.npos;
    const std::string& bytes = bytes_[token] = is_control ? control_bytes(token) : is_text ? std::move(spelling) : "";
    if (is_ending || !bytes.empty()) all_.set(token);
    if (is_ending || bytes.empty()) continue;
    const auto length =
        static_cast<size_t>(std::ranges::count_if(bytes, [](char byte) { return (byte & 0xC0) != 0x80; }));
    if (length > longest_plain || automaton.step(plain_text, bytes) == nothing) {
      others.push_back({bytes, token, 1});
      continue;
    }
    plain.push_back({bytes, token, static_cast<uint8_t>(length)});
    for (size_t most = length; most <= longest_plain; ++most) plain_masks_[most].set(token);
  }
  plain_ = TokenTrie(std::move(plain));
  others_ = TokenTrie(std::move(others));
}

std::pair<size_t, Token> TokenIndex::find_longest(std::string_view text) const {
  return std::max(plain_.find_longest(text), others_.find_longest(text));
}

std::optional<Token> TokenIndex::find(std::string_view spelling) const {
  for (const auto& [own, token] : controls_) {
    if (own == spelling) return token;
  }
  const auto [size, token] = find_longest(spelling);
  return size == spelling.size() ? std::optional(token) : std::nullopt;
}

std::vector<Token> TokenIndex::split(std::string_view text) const {
  std::vector<Token> tokens;
  for (auto next = find_longest(text); next.first > 0; next = find_longest(text)) {
    tokens.push_back(next.second);
    text.remove_prefix(next.first);
  }
  return tokens;
}

}  // namespace puna::grammar
