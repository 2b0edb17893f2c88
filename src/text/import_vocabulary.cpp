#include "text/import_vocabulary.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "base/error.h"
#include "text/added_tokens.h"
#include "text/keys.h"
#include "text/unicode.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

/// For a token that no merge makes.
constexpr float lowest_score = -1e9F;

/// DeepSeek and others do not flag their role markers as special, which would let a user's text spell them.
bool looks_like_control(std::string_view spelling) {
  return (spelling.starts_with("<|") && spelling.ends_with("|>")) ||
         (spelling.starts_with("<｜") && spelling.ends_with("｜>"));
}

/// The N of "added_tokens_decoder.N.content".
std::optional<int64_t> decoder_id(std::string_view setting) {
  constexpr std::string_view start = "added_tokens_decoder.";
  if (!setting.starts_with(start)) return std::nullopt;
  int64_t id = 0;
  const char* end = setting.data() + setting.size();
  const char* rest = std::from_chars(setting.data() + start.size(), end, id).ptr;
  return std::string_view(rest, end) == ".content" ? std::optional(id) : std::nullopt;
}

}  // namespace

ImportedVocabulary::ImportedVocabulary(TokenizerFile& file, const Metadata& config, size_t size)
    : file_(&file),
      limit_(size == 0 ? most_tokens : size),
      spellings_(std::move(file.tokens)),
      model_size_(this->size()) {
  if (size > most_tokens) fail("the model has {} tokens; the limit is {}", size, most_tokens);
  if (model_size_ > limit_) fail("it has {} tokens, but the model has only {}", model_size_, limit_);
  const bool has_bytes = file.settings.get("model.byte_fallback", false);
  for (const std::string& spelling : spellings_) {
    types_.push_back(has_bytes && parse_byte_token(spelling) ? TokenType::byte : TokenType::normal);
  }
  for (size_t index = 0; file.settings.contains(fmt::format("added_tokens.{}.content", index)); ++index) {
    const std::string path = fmt::format("added_tokens.{}", index);
    add(file.settings, path, file.settings.get<int64_t>(path + ".id"));
  }
  for (const auto& [setting, value] : config.entries()) {
    if (const std::optional<int64_t> id = decoder_id(setting)) add(config, setting.substr(0, setting.rfind('.')), *id);
  }
  spellings_.resize(std::max(size, spellings_.size()));
  types_.resize(spellings_.size());
  for (size_t id = 0; id < spellings_.size(); ++id) {
    if (!spellings_[id].empty()) continue;
    spellings_[id] = fmt::format("[PAD{}]", id);
    types_[id] = TokenType::unused;
  }
}

void ImportedVocabulary::add(const Metadata& settings, const std::string& path, int64_t id) {
  const auto spelling = settings.get<std::string>(path + ".content");
  if (id < 0 || static_cast<size_t>(id) >= most_tokens) fail("the added token {} has the id {}", quote(spelling), id);
  // Gemma 3's text-only models list an image token that they have no row for.
  if (static_cast<size_t>(id) >= limit_) return;
  const auto token = static_cast<Token>(id);
  spellings_.resize(std::max<size_t>(size(), id + 1));
  types_.resize(size());
  if (!spellings_[id].empty() && spellings_[id] != spelling) {
    if (&settings != &file_->settings) return;  // tokenizer.json wins over a stale tokenizer_config.json
    fail("both {} and {} have the id {}", quote(spellings_[id]), quote(spelling), id);
  }
  spellings_[id] = spelling;

  const auto rule = [&](std::string_view name, int32_t bit) {
    return settings.get(fmt::format("{}.{}", path, name), false) ? bit : 0;
  };
  rules_[token] = rule("lstrip", AddedToken::strips_left) | rule("rstrip", AddedToken::strips_right) |
                  rule("single_word", AddedToken::single_word) | rule("normalized", AddedToken::normalized);
  if (settings.get(path + ".special", false) || looks_like_control(spelling)) {
    types_[id] = TokenType::control;
  } else if (types_[id] != TokenType::control && types_[id] != TokenType::byte) {
    // llama.cpp prints a user-defined token as it is spelled, so Gemma's runs of spaces stay normal tokens.
    const bool has_spaces = static_cast<size_t>(id) < model_size_ && spelling.starts_with(space_mark);
    types_[id] = has_spaces ? TokenType::normal : TokenType::user_defined;
  }
}

std::optional<Token> ImportedVocabulary::find(std::string_view spelling) const {
  const auto found = std::ranges::find(spellings_, spelling);
  if (found == spellings_.end()) return std::nullopt;
  return static_cast<Token>(found - spellings_.begin());
}

void ImportedVocabulary::mark_word_starts() {
  const auto continuation = file_->settings.get<std::string>("model.continuing_subword_prefix", "##");
  if (continuation.empty()) fail("WordPiece with an empty model.continuing_subword_prefix is not supported");
  for (size_t id = 0; id < size(); ++id) {
    std::string& spelling = spellings_[id];
    if (types_[id] != TokenType::normal) continue;
    if (spelling.starts_with(continuation) && spelling != continuation) {
      spelling.erase(0, continuation.size());
    } else {
      spelling.insert(0, space_mark);
    }
  }
}

/// llama.cpp merges a SentencePiece vocabulary by score, so each token is scored by the first merge that makes it.
std::vector<float> ImportedVocabulary::scores_from_merges() const {
  std::unordered_map<std::string_view, size_t> ids(size());
  for (size_t id = 0; id < size(); ++id) ids.emplace(spellings_[id], id);
  std::vector<float> scores(size(), lowest_score);
  std::string joined;
  for (size_t rank = 0; rank < file_->merges.size(); ++rank) {
    joined = file_->merges[rank];
    joined.erase(std::min(joined.find(' ', 1), joined.size()), 1);
    if (const auto id = ids.find(joined); id != ids.end()) {
      scores[id->second] = std::max(scores[id->second], -static_cast<float>(rank));
    }
  }
  return scores;
}

void ImportedVocabulary::move_into(Metadata& into) && {
  const auto model = into.get<std::string>(key::model);
  if (model == "bert") mark_word_starts();
  if (model == "llama") into.set(key::scores, scores_from_merges());
  if (model == "t5") {
    if (file_->scores.empty()) fail("a Unigram model needs a score for each token of model.vocab");
    file_->scores.resize(size(), std::ranges::min(file_->scores));
    into.set(key::scores, std::move(file_->scores));
  }
  if (file_->model_type == "BPE") into.set(key::merges, std::move(file_->merges));

  std::vector<int32_t> types;
  types.reserve(size());
  for (const TokenType type : types_) types.push_back(static_cast<int32_t>(type));
  into.set(key::types, std::move(types));
  into.set(key::tokens, std::move(spellings_));
  std::vector<int32_t> rules;
  for (const auto& [token, its_rules] : rules_) rules.insert(rules.end(), {token, its_rules});
  into.set(key::added_tokens, std::move(rules));
}

}  // namespace puna
