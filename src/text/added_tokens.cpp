#include "text/added_tokens.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/strings.h"
#include "formats/metadata.h"
#include "text/keys.h"
#include "text/unicode.h"
#include "text/vocabulary.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

/// GGUF has no place for these rules, so Phi-3's are known by its name.
bool strips_right_by_name(std::string_view model_name, std::string_view spelling) {
  const bool is_phi3 = model_name.find("phi-3") != std::string::npos || model_name.find("phi3") != std::string::npos;
  return is_phi3 && spelling != "<unk>" && spelling != "<s>" && spelling != "<|endoftext|>";
}

bool stands_alone(std::string_view text, size_t begin, size_t end) {
  return (begin == 0 || !is_word_character(last_character(text.substr(0, begin)).code)) &&
         (end == text.size() || !is_word_character(first_character(text.substr(end)).code));
}

/// Widens the range over the white space that the rules take, but not back past `least`.
ByteRange with_white_space(std::string_view text, ByteRange range, int32_t rules, size_t least) {
  while ((rules & AddedToken::strips_left) != 0 && range.begin > least) {
    const Character character = last_character(text.substr(least, range.begin - least));
    if (!is_white_space(character.code)) break;
    range.begin -= character.size;
  }
  while ((rules & AddedToken::strips_right) != 0 && range.end < text.size()) {
    const Character character = first_character(text.substr(range.end));
    if (!is_white_space(character.code)) break;
    range.end += character.size;
  }
  return range;
}

}  // namespace

std::vector<AddedToken> read_added_tokens(const Metadata& metadata, const Vocabulary& vocabulary) {
  const auto listed = metadata.find<std::vector<int64_t>>(key::added_tokens);
  const std::string model_name = listed ? "" : lower_case(metadata.get<std::string>("general.name", ""));
  std::map<Token, int32_t> rules;
  for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token) {
    if (!vocabulary.is_control(token) && vocabulary.type(token) != TokenType::user_defined) continue;
    rules[token] = strips_right_by_name(model_name, vocabulary.spelling(token)) ? AddedToken::strips_right : 0;
  }
  if (listed) {
    if (listed->size() % 2 != 0)
      fail("the setting {} should hold pairs, but has {}", key::added_tokens, listed->size());
    for (size_t index = 0; index < listed->size(); index += 2) {
      rules[vocabulary.checked((*listed)[index], key::added_tokens)] = static_cast<int32_t>((*listed)[index + 1]);
    }
  }
  std::vector<AddedToken> tokens;
  for (const auto& [token, its_rules] : rules) {
    tokens.push_back({std::string(vocabulary.spelling(token)), token, vocabulary.is_control(token), its_rules});
  }
  return tokens;
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.spelling.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::spelling);
  const auto repeats = std::ranges::unique(tokens_, {}, &AddedToken::spelling);
  tokens_.erase(repeats.begin(), repeats.end());
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<uint8_t>(token.spelling[0]));
}

const AddedToken* AddedTokenFinder::longest_at(std::string_view text, size_t begin, size_t control_end) const {
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;  // those that agree with the text so far and go on
  for (size_t end = begin + 1; end <= text.size() && !candidates.empty(); ++end) {
    const auto next_byte = [&](const AddedToken& token) {
      return static_cast<uint8_t>(token.spelling[end - begin - 1]);
    };
    candidates = std::ranges::equal_range(candidates, static_cast<uint8_t>(text[end - 1]), {}, next_byte);
    if (candidates.empty() || candidates[0].spelling.size() > end - begin) continue;
    const AddedToken& token = candidates[0];
    candidates = candidates.subspan(1);
    if (token.is_control && end > control_end) continue;
    if ((token.rules & AddedToken::single_word) == 0 || stands_alone(text, begin, end)) longest = &token;
  }
  return longest;
}

std::vector<AddedTokenFinder::Found> AddedTokenFinder::find_all(std::string_view text,
                                                                std::span<const ByteRange> literal) const {
  std::vector<Found> found;
  for (size_t position = 0; position < text.size(); ++position) {
    if (!first_bytes_[static_cast<uint8_t>(text[position])]) continue;
    while (!literal.empty() && literal[0].end <= position) literal = literal.subspan(1);
    const AddedToken* token = longest_at(text, position, literal.empty() ? text.size() : literal[0].begin);
    if (token == nullptr) continue;
    const ByteRange range = with_white_space(text, {.begin = position, .end = position + token->spelling.size()},
                                             token->rules, found.empty() ? 0 : found.back().range.end);
    found.push_back({.range = range, .token = token->token});
    position = range.end - 1;
  }
  return found;
}

}  // namespace puna
