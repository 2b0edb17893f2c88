#include "engine/lookup.h"

#include <algorithm>
#include <utility>

namespace puna {
namespace {

constexpr size_t most_candidates = 32;
/// A longer match is no surer.
constexpr size_t sure_size = 24;

}  // namespace

size_t Lookup::class_of(size_t match_size) {
  constexpr std::array<size_t, 5> firsts = {3, 4, 6, 10, sure_size};
  return static_cast<size_t>(std::ranges::upper_bound(firsts, match_size) - firsts.begin());
}

uint32_t Lookup::add_pair(std::span<const Token> tokens) {
  if (tokens.size() < 2) return earlier_ends_.emplace_back(0);
  const uint64_t pair = static_cast<uint64_t>(tokens[tokens.size() - 2]) << 32 | static_cast<uint64_t>(tokens.back());
  return earlier_ends_.emplace_back(std::exchange(last_ends_[pair], static_cast<uint32_t>(tokens.size())));
}

/// The longest match, and of equal ones the present or else the latest.
void Lookup::search(std::span<const Token> tokens, uint32_t candidate) {
  for (size_t tried = 0; candidate != 0 && tried < most_candidates && match_size_ < sure_size; ++tried) {
    size_t size = 0;
    while (size < std::min<size_t>(candidate, sure_size) &&
           tokens[candidate - 1 - size] == tokens[tokens.size() - 1 - size])
      ++size;
    if (size > match_size_) std::tie(match_end_, match_size_) = std::pair(candidate, size);
    candidate = earlier_ends_[candidate];
  }
}

void Lookup::follow(std::span<const Token> tokens) {
  // A prompt says little about the reply to it.
  if (earlier_ends_.size() == 1) {
    while (earlier_ends_.size() < tokens.size()) add_pair(tokens.first(earlier_ends_.size()));
  }
  while (earlier_ends_.size() <= tokens.size()) {
    const std::span<const Token> known = tokens.first(earlier_ends_.size());
    if (has_guess()) {
      const bool is_right = tokens[match_end_++] == known.back();
      records_[class_of(match_size_)].add(is_right);
      match_size_ = is_right ? match_size_ + 1 : 0;
    }
    search(known, add_pair(known));
  }
}

Token Lookup::guess(std::span<const Token> tokens, std::span<const Token> drafts) const {
  const size_t index = match_end_ + drafts.size();
  return index < tokens.size() ? tokens[index] : drafts[index - tokens.size()];
}

}  // namespace puna
