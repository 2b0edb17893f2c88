#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/token.h"

namespace puna {

/// How often a kind of guess has been right of late.
class Record {
 public:
  explicit Record(double expected) : expected_(expected), rate_(expected) {}

  double rate() const { return rate_; }
  void add(bool is_right) { rate_ += ((is_right ? 1 : 0) - rate_) / 8; }
  /// While no guess is made, so that one is tried again in time.
  void forget() { rate_ += (expected_ - rate_) / 64; }

 private:
  double expected_;
  double rate_;
};

/// Guesses that a text goes on as it did where its last tokens came before. It scores every guess that it could have
/// made, so it learns what to trust at no cost.
class Lookup {
 public:
  /// With all the tokens, which only ever grow.
  void follow(std::span<const Token> tokens);

  bool has_guess() const { return match_size_ > 0; }
  /// The token after `drafts`, which are its own earlier guesses.
  Token guess(std::span<const Token> tokens, std::span<const Token> drafts) const;
  /// That such a guess is right, if those before it are.
  double probability(size_t drafts) const { return records_[class_of(match_size_ + drafts)].rate(); }

 private:
  static size_t class_of(size_t match_size);
  /// Notes the pair of tokens that ends here, and gives its last earlier end, or 0.
  uint32_t add_pair(std::span<const Token> tokens);
  void search(std::span<const Token> tokens, uint32_t candidate);

  std::unordered_map<uint64_t, uint32_t> last_ends_;
  std::vector<uint32_t> earlier_ends_ = {0};  // by the end of a pair
  size_t match_end_ = 0;
  size_t match_size_ = 0;
  std::array<Record, 6> records_ = {Record(0.15), Record(0.3), Record(0.45), Record(0.65), Record(0.8), Record(0.9)};
};

}  // namespace puna
