#include "text/special_tokens.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "formats/metadata.h"
#include "text/keys.h"

namespace puna {
namespace {

namespace key = tokenizer_key;

struct Role {
  std::optional<Token> SpecialTokens::* member;
  std::string_view names;      // each NAME of a tokenizer.ggml.NAME_token_id, between spaces
  std::string_view spellings;  // by which it is known otherwise
};

constexpr std::array roles = {
    Role{&SpecialTokens::bos, "bos cls"},
    Role{&SpecialTokens::eos, "eos"},
    Role{&SpecialTokens::unknown, "unknown"},
    Role{&SpecialTokens::separator, "seperator"},
    Role{&SpecialTokens::padding, "padding"},
    Role{&SpecialTokens::mask, "mask"},
    Role{&SpecialTokens::end_of_turn, "eot",
         "<|eot_id|> <|im_end|> <|end|> <end_of_turn> <end_of_utterance> <EOT> ▁<EOT> _<EOT> [EOT] "
         "<｜end▁of▁sentence｜> <|endoftext|> <|end_of_text|>"},
    Role{&SpecialTokens::end_of_message, "eom", "<|eom_id|>"},
    Role{&SpecialTokens::fill_prefix, "fim_pre prefix",
         "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> <|prefix|>"},
    Role{&SpecialTokens::fill_suffix, "fim_suf suffix",
         "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> <|suffix|>"},
    Role{&SpecialTokens::fill_middle, "fim_mid middle",
         "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> <|middle|>"},
    Role{&SpecialTokens::fill_padding, "fim_pad", "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]"},
    Role{&SpecialTokens::fill_repository, "fim_rep", "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>"},
    Role{&SpecialTokens::fill_file_separator, "fim_sep", "<|file_sep|>"},
};

constexpr std::string_view ending_spellings =
    "<|eot_id|> <|eom_id|> <|im_end|> <|end|> <|return|> <|call|> <|calls|> <|flush|> <end_of_turn> <|endoftext|> "
    "<|end_of_text|> <end_of_utterance> </s> <eos> <EOT> _<EOT> [EOT] [EOS] <turn|> <|tool_response> "
    "<｜end▁of▁sentence｜> [e~[";

class RoleReader {
 public:
  RoleReader(const Metadata& metadata, const Recipe& recipe, Vocabulary& vocabulary)
      : metadata_(&metadata), recipe_(&recipe), vocabulary_(&vocabulary) {}

  SpecialTokens read() {
    for (const Role& role : roles) special_.*role.member = find_role(role);
    if (!recipe_->imported) assume_usual_ids();
    const bool is_bert = recipe_->algorithm == Algorithm::word_piece;
    // Early Gemma 4 files wrongly say that they take no start token.
    const bool add_bos =
        metadata_->get(key::add_bos, recipe_->add_bos) || metadata_->get<std::string>(key::model) == "gemma4";
    special_.prefix = around_text(key::prefix, add_bos, special_.bos);
    special_.suffix = is_bert ? around_text(key::suffix, metadata_->get(key::add_separator, true), special_.separator)
                              : around_text(key::suffix, metadata_->get(key::add_eos, recipe_->add_eos), special_.eos);
    find_ending();
    // The list may name rows that only pad the embedding.
    for (const int64_t id : metadata_->get<std::vector<int64_t>>(key::suppressed, {})) {
      if (id >= 0 && static_cast<size_t>(id) < vocabulary_->size())
        special_.suppressed.push_back(static_cast<Token>(id));
    }
    return special_;
  }

 private:
  std::optional<Token> recognise(std::string_view spelling) {
    const std::optional<Token> token = vocabulary_->find(spelling);
    if (!token || vocabulary_->is_control(*token)) return token;
    // Qwen and Gemma have </s> as the HTML tag.
    if (spelling == "</s>" || (recipe_->imported && vocabulary_->type(*token) == TokenType::normal))
      return std::nullopt;
    vocabulary_->make_control(*token);
    return token;
  }

  /// In gpt-oss's and Solar's formats <|end|> closes one message of a turn that goes on.
  bool is_inside_turn(std::string_view spelling) const {
    const auto has = [&](std::string_view other) { return vocabulary_->find(other).has_value(); };
    return spelling == "<|end|>" && (has("<|call|>") || has("<|calls|>")) && (has("<|return|>") || has("<|flush|>"));
  }

  std::optional<Token> find_role(const Role& role) {
    for (const std::string_view name : split(role.names, ' ')) {
      const std::string setting = fmt::format("tokenizer.ggml.{}_token_id", name);
      const auto id = metadata_->get<int64_t>(setting, -1);
      // Some converters write "none" as an unsigned -1.
      if (id != -1 && id != UINT32_MAX) return vocabulary_->checked(id, setting);
    }
    for (const std::string_view spelling : split(role.spellings, ' ')) {
      if (is_inside_turn(spelling)) continue;
      if (const std::optional<Token> token = recognise(spelling)) return token;
    }
    return std::nullopt;
  }

  /// The ids that llama.cpp assumes where a file names none.
  void assume_usual_ids() {
    const auto assume = [&](std::optional<Token>& role, Token token) {
      if (!role && static_cast<size_t>(token) < vocabulary_->size()) role = token;
    };
    if (recipe_->algorithm == Algorithm::character_bpe && !recipe_->by_merges) {
      assume(special_.unknown, 0);
      assume(special_.bos, 1);
      assume(special_.eos, 2);
    } else if (recipe_->algorithm == Algorithm::word_piece) {
      assume(special_.unknown, 100);
      assume(special_.bos, 101);
      assume(special_.separator, 102);
    } else if (recipe_->algorithm == Algorithm::unigram) {
      assume(special_.eos, 1);
      assume(special_.unknown, 2);
    }
  }

  std::vector<Token> listed(std::string_view setting) const {
    std::vector<Token> tokens;
    for (const int64_t id : metadata_->get<std::vector<int64_t>>(setting, {})) {
      tokens.push_back(vocabulary_->checked(id, setting));
    }
    return tokens;
  }

  std::vector<Token> around_text(std::string_view setting, bool wanted, std::optional<Token> usual) const {
    if (metadata_->contains(setting)) return listed(setting);
    if (!wanted) return {};
    if (!usual)
      fail("the tokenizer adds a token {} each text, but names none", setting == key::prefix ? "before" : "after");
    return {*usual};
  }

  void find_ending() {
    std::vector<Token>& ending = special_.ending;
    ending = listed(key::ending);
    for (const std::optional<Token>& token :
         {special_.eos, special_.end_of_turn, special_.end_of_message, special_.fill_padding, special_.fill_repository,
          special_.fill_file_separator}) {
      if (token) ending.push_back(*token);
    }
    for (const std::string_view spelling : split(ending_spellings, ' ')) {
      if (const std::optional<Token> token = recognise(spelling)) ending.push_back(*token);
    }
    std::erase_if(ending, [&](Token token) { return is_inside_turn(vocabulary_->spelling(token)); });
    std::ranges::sort(ending);
    ending.erase(std::ranges::unique(ending).begin(), ending.end());
  }

  const Metadata* metadata_;
  const Recipe* recipe_;
  Vocabulary* vocabulary_;
  SpecialTokens special_;
};

/// BERT's [CLS] A [SEP] B [SEP], and RoBERTa's <s> A </s> </s> B </s>.
std::vector<PairItem> usual_pair_template(const Metadata& metadata, bool is_bert, const SpecialTokens& special) {
  std::vector<PairItem> items;
  for (const Token token : special.prefix) items.push_back({token});
  items.push_back({PairItem::first_text});
  for (const Token token : special.suffix) items.push_back({token});
  if (!is_bert && special.separator && metadata.get(key::add_separator, true)) items.push_back({*special.separator});
  const int32_t segment = is_bert ? 1 : 0;
  items.push_back({PairItem::second_text, segment});
  for (const Token token : special.suffix) items.push_back({token, segment});
  return items;
}

}  // namespace

SpecialTokens read_special_tokens(const Metadata& metadata, const Recipe& recipe, Vocabulary& vocabulary) {
  return RoleReader(metadata, recipe, vocabulary).read();
}

bool is_ending_spelling(std::string_view spelling) {
  return std::ranges::count(split(ending_spellings, ' '), spelling) > 0;
}

std::vector<PairItem> read_pair_template(const Metadata& metadata, const Recipe& recipe, const Vocabulary& vocabulary,
                                         const SpecialTokens& special) {
  const auto stored = metadata.find<std::vector<int64_t>>(key::pair);
  if (!stored) return usual_pair_template(metadata, recipe.algorithm == Algorithm::word_piece, special);
  if (stored->size() % 2 != 0) fail("the setting {} should hold pairs, but has {}", key::pair, stored->size());
  std::vector<PairItem> items;
  for (size_t index = 0; index < stored->size(); index += 2) {
    const int64_t id = (*stored)[index];
    const int64_t segment = (*stored)[index + 1];
    if (segment < 0 || segment > UINT8_MAX) fail("the setting {} has the token type {}", key::pair, segment);
    const bool is_text = id == PairItem::first_text || id == PairItem::second_text;
    items.push_back(
        {is_text ? static_cast<Token>(id) : vocabulary.checked(id, key::pair), static_cast<int32_t>(segment)});
  }
  return items;
}

}  // namespace puna
