#include "text/vocabulary.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/metadata.h"
#include "text/keys.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

constexpr size_t longest_token = 16384;

void expect_one_each(std::string_view setting, size_t count, size_t tokens) {
  if (count < tokens) fail("the setting {} has {} entries for {} tokens", setting, count, tokens);
}

}  // namespace

std::optional<uint8_t> parse_byte_token(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  uint8_t byte = 0;
  if (std::from_chars(&spelling[3], &spelling[5], byte, 16).ptr != &spelling[5]) return std::nullopt;
  return byte;
}

void StringList::close() {
  if (text_.size() > std::numeric_limits<uint32_t>::max()) fail("the tokenizer's vocabulary is larger than 4 GiB");
  ends_.push_back(static_cast<uint32_t>(text_.size()));
}

Vocabulary::Vocabulary(const Metadata& metadata) {
  const std::vector<std::string>* spellings = metadata.find_strings(key::tokens);
  const size_t count = spellings == nullptr ? 0 : spellings->size();
  if (count == 0 || count > most_tokens) {
    fail("the setting {} should have 1 to {} tokens, but has {}", key::tokens, most_tokens, count);
  }
  const auto types = metadata.find<std::vector<int64_t>>(key::types);
  if (types) expect_one_each(key::types, types->size(), count);
  slots_.assign(std::bit_ceil(2 * count), -1);
  for (size_t index = 0; index < count; ++index) {
    add((*spellings)[index], types ? (*types)[index] : static_cast<int64_t>(TokenType::normal));
  }
}

void Vocabulary::add(const std::string& spelling, int64_t type) {
  const auto token = static_cast<Token>(size());
  if (spelling.size() > longest_token) {
    fail("token {} has {} bytes; the limit is {}", token, spelling.size(), longest_token);
  }
  if (type < 0 || type > static_cast<int64_t>(TokenType::byte)) {
    fail("the setting {} should be 0 to 6, but is {} for token {}", key::types, type, token);
  }
  spellings_.open() += spelling;
  spellings_.close();
  types_.push_back(static_cast<TokenType>(type));
  if (types_.back() == TokenType::normal) longest_piece_ = std::max(longest_piece_, spelling.size());
  if (types_.back() == TokenType::byte) {
    const std::optional<uint8_t> byte = parse_byte_token(spelling);
    if (!byte) fail("token {} is a byte and should be spelled like <0x0A>, but is {}", token, quote(spelling));
    byte_tokens_.at(*byte) = token;
  }
  Token& slot = slots_[slot_of(spelling)];
  if (slot < 0 && !spelling.empty()) slot = token;
}

size_t Vocabulary::slot_of(std::string_view spelling) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>{}(spelling)&mask;
  while (slots_[slot] >= 0 && spellings_[slots_[slot]] != spelling) slot = (slot + 1) & mask;
  return slot;
}

bool Vocabulary::append_byte_tokens(std::string_view bytes, std::vector<Token>& to) const {
  const size_t before = to.size();
  for (const char byte : bytes) {
    const std::optional<Token>& token = byte_tokens_.at(static_cast<uint8_t>(byte));
    if (!token) {
      to.resize(before);
      return false;
    }
    to.push_back(*token);
  }
  return true;
}

Token Vocabulary::checked(int64_t id, std::string_view setting) const {
  if (id < 0 || id >= std::ssize(types_)) {
    fail("the setting {} names token {}, but the vocabulary has {} tokens", setting, id, size());
  }
  return static_cast<Token>(id);
}

std::vector<float> read_scores(const Metadata& metadata, const Vocabulary& vocabulary) {
  const auto stored = metadata.get<std::vector<double>>(key::scores);
  expect_one_each(key::scores, stored.size(), vocabulary.size());
  std::vector<float> scores;
  scores.reserve(stored.size());
  for (const double score : stored) {
    if (std::isnan(score)) fail("the setting {} is not a number for token {}", key::scores, scores.size());
    constexpr double largest = std::numeric_limits<float>::max();
    scores.push_back(static_cast<float>(std::clamp(score, -largest, largest)));
  }
  return scores;
}

}  // namespace puna
