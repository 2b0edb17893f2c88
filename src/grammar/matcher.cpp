#include "grammar/matcher.h"

#include <utility>

namespace puna::grammar {
namespace {

constexpr size_t most_masks = 256;
/// A long counted string leaves a trail of states that never come again.
constexpr size_t most_new_states = size_t{1} << 18;
/// Beyond so many states, a walk of the trie is the quicker way to learn what plain text may follow.
constexpr size_t most_plain_states = 128;
constexpr size_t most_forced_bytes = 256;

}  // namespace

Matcher::Matcher(std::shared_ptr<const Grammar> grammar, const TokenIndex& tokens)
    : grammar_(std::move(grammar)), tokens_(&tokens), automaton_(grammar_->automaton), state_(grammar_->start) {
  automaton_.rest();
  plain_character_ = TokenIndex::plain_characters().language(automaton_);
  kept_size_ = automaton_.size();
}

void Matcher::follow_character(Language character, Language state, PlainStep& step) {
  std::pair<Language, Language> previous;
  automaton_.for_each_run(character, state, [&](uint8_t byte, uint8_t /*last*/) {
    const Language rest = automaton_.step(character, byte);
    if (rest == nothing) return;
    const Language next = automaton_.step(state, byte);
    (next == nothing ? step.takes_all : step.takes_any) = next != nothing;
    if (next == nothing || !step.takes_all || std::exchange(previous, {rest, next}) == std::pair(rest, next)) return;
    if (rest != empty) return follow_character(rest, next, step);
    if (std::ranges::find(step.next, next) == step.next.end()) step.next.push_back(next);
  });
}

const Matcher::PlainStep& Matcher::plain_step(Language state) {
  const auto [entry, is_new] = plain_steps_.try_emplace(state);
  if (is_new) follow_character(plain_character_, state, entry->second);
  return entry->second;
}

TokenMask Matcher::find_mask(Language state) {
  // Any plain text of `length` characters may follow. `reached[first]` and on are the states that only it reaches.
  size_t length = 0;
  bool takes_longer = false;
  std::vector<Language> reached = {state};
  for (size_t first = 0; length < TokenIndex::longest_plain; ++length) {
    const size_t end = reached.size();
    bool takes_all = end <= most_plain_states;
    // A state that was reached before takes any character.
    bool takes_any = takes_longer || !takes_all;
    for (; first < end; ++first) {
      const PlainStep& step = plain_step(reached[first]);
      takes_all &= step.takes_all;
      takes_any |= step.takes_any;
      for (const Language next : step.next) {
        const auto known = static_cast<size_t>(std::ranges::find(reached, next) - reached.begin());
        takes_longer |= known < end;
        if (known == reached.size()) reached.push_back(next);
      }
    }
    if (takes_all) continue;
    takes_longer |= takes_any;
    break;
  }
  TokenMask mask = tokens_->plain_up_to(length);
  if (takes_longer && length < TokenIndex::longest_plain) tokens_->plain().mark(automaton_, state, length, mask);
  tokens_->others().mark(automaton_, state, 0, mask);
  if (automaton_.is_complete(state)) {
    for (const Token token : tokens_->endings()) mask.set(token);
  }
  return mask;
}

const TokenMask& Matcher::allowed(std::span<const Token> ahead) {
  automaton_.rest();
  Language state = state_;
  for (const Token token : ahead) state = automaton_.step(state, tokens_->bytes(token));
  if (const auto known = masks_.find(state); known != masks_.end()) return known->second;
  if (masks_.size() == most_masks) masks_.clear();
  return masks_.emplace(state, find_mask(state)).first->second;
}

size_t Matcher::count_allowed(std::span<const Token> tokens) {
  Language state = state_;
  size_t count = 0;
  for (; count < tokens.size() && static_cast<size_t>(tokens[count]) < tokens_->size() &&
         tokens_->all().has(tokens[count]);
       ++count) {
    state = automaton_.step(state, tokens_->bytes(tokens[count]));
    if (state == nothing) break;
  }
  return count;
}

void Matcher::accept(Token token) {
  automaton_.rest();
  state_ = automaton_.step(state_, tokens_->bytes(token));
  if (automaton_.size() < 2 * kept_size_ + most_new_states) return;
  Automaton renewed = grammar_->automaton;
  renewed.rest();
  state_ = renewed.adopt(automaton_, state_);
  automaton_ = std::move(renewed);
  plain_character_ = TokenIndex::plain_characters().language(automaton_);
  kept_size_ = automaton_.size();
  masks_.clear();
  plain_steps_.clear();
}

bool Matcher::is_over() {
  if (!automaton_.is_complete(state_)) return false;
  bool goes_on = false;
  automaton_.for_each_run(state_, state_, [&](uint8_t byte, uint8_t /*last*/) {
    goes_on = goes_on || automaton_.step(state_, byte) != nothing;
  });
  return !goes_on;
}

std::string Matcher::forced_bytes() {
  std::string bytes;
  for (Language state = state_; !automaton_.is_complete(state) && bytes.size() < most_forced_bytes;) {
    size_t choices = 0;
    uint8_t only = 0;
    automaton_.for_each_run(state, state, [&](uint8_t first, uint8_t last) {
      if (choices > 1 || automaton_.step(state, first) == nothing) return;
      choices += last - first + 1U;
      only = first;
    });
    if (choices != 1) break;
    bytes += static_cast<char>(only);
    state = automaton_.step(state, only);
  }
  return bytes;
}

}  // namespace puna::grammar
