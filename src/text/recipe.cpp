#include "text/recipe.h"

#include "base/error.h"
#include "formats/metadata.h"
#include "text/families.h"
#include "text/keys.h"
#include "text/unicode.h"

namespace puna {
namespace {

namespace key = tokenizer_key;
using Kind = Step::Kind;

Recipe sentence_piece_recipe(const Metadata& metadata, bool by_merges) {
  Recipe recipe{.algorithm = Algorithm::character_bpe,
                .normalizer = {mark_spaces()},
                .by_merges = by_merges || metadata.contains(key::pre_tokenizer),
                .adds_space = metadata.get(key::add_space, !by_merges),
                .add_bos = true};
  if (recipe.adds_space) recipe.normalizer.push_back({.kind = Kind::prepend, .text = std::string(space_mark)});
  return recipe;
}

Recipe gpt2_recipe(const Metadata& metadata) {
  const auto name = metadata.get<std::string>(key::family, "default");
  // Kimi's vocabulary is published as ranks alone.
  Recipe recipe{.by_merges = name != "kimi-k2" || metadata.contains(key::merges)};
  if (metadata.contains(key::pre_tokenizer)) return recipe;
  if (name == "gemma4" || name == "granite-embed-multi-311m" || name == "sarvam-moe") {
    return sentence_piece_recipe(metadata, true);
  }
  const Family& family = find_family(name.empty() ? "default" : name);
  if (family.nfc) recipe.normalizer = {{Kind::nfc}};
  recipe.pre_tokenizer = family.pre_tokenizer;
  recipe.whole_words = family.whole_words;
  recipe.add_bos = family.add_bos;
  return recipe;
}

Recipe bert_recipe(const Metadata& metadata) {
  const bool lower_case = metadata.get(key::lower_case, true);
  return {.algorithm = Algorithm::word_piece,
          .normalizer = bert_normalizer(
              {.strip_accents = metadata.get(key::strip_accents, lower_case), .lower_case = lower_case}),
          .pre_tokenizer = bert_pre_tokenizer(),
          .adds_space = true,
          .add_bos = true};
}

Recipe t5_recipe(const Metadata& metadata) {
  Recipe recipe{.algorithm = Algorithm::unigram,
                .normalizer = {{Kind::map_characters}},
                .pre_tokenizer = {mark_spaces()},
                .adds_space = metadata.get(key::add_space, false),
                .add_eos = true};
  if (metadata.get(key::squeeze_spaces, false)) recipe.normalizer.push_back({Kind::replace, R"(\A +|(?<= ) +| +\z)"});
  if (recipe.adds_space) recipe.pre_tokenizer.push_back({.kind = Kind::prefix, .text = std::string(space_mark)});
  recipe.pre_tokenizer.push_back({Kind::cut_before, std::string(space_mark)});
  return recipe;
}

Recipe implied_recipe(const Metadata& metadata) {
  const auto model = metadata.get<std::string>(key::model, "none");
  if (model == "gpt2") return gpt2_recipe(metadata);
  if (model == "llama" || model == "gemma4") return sentence_piece_recipe(metadata, model == "gemma4");
  if (model == "bert") return bert_recipe(metadata);
  if (model == "t5") return t5_recipe(metadata);
  if (model == "rwkv") return {.algorithm = Algorithm::longest_match};
  if (model == "none" || model == "no_vocab") fail("the model has no tokenizer");
  fail("the setting {} should be gpt2, llama, gemma4, bert, t5 or rwkv, but is {}", key::model, quote(model));
}

}  // namespace

Recipe read_recipe(const Metadata& metadata) {
  Recipe recipe = implied_recipe(metadata);
  if (const auto* steps = metadata.find_strings(key::normalizer)) recipe.normalizer = read_steps(*steps);
  if (const auto* steps = metadata.find_strings(key::pre_tokenizer)) recipe.pre_tokenizer = read_steps(*steps);
  for (const Step& step : recipe.normalizer) {
    if (step.kind > Kind::replace) fail("the setting {} has a step that cuts the text", key::normalizer);
  }
  recipe.imported = metadata.contains(key::pre_tokenizer);
  recipe.whole_words = metadata.get(key::whole_words, recipe.whole_words);
  for (const int64_t byte : metadata.get<std::vector<int64_t>>(key::character_map, {})) {
    recipe.character_map += static_cast<char>(byte);
  }
  return recipe;
}

std::vector<Step> bert_normalizer(BertOptions options) {
  // The sixth range starts at 2B920, not at Unicode's 2B820, in the `tokenizers` package and so in the models' input.
  constexpr std::string_view chinese = R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF})"
                                       R"(\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])";
  std::vector<Step> steps;
  if (options.clean) {
    steps.push_back({Kind::replace, R"([\x{0}-\x{8}\x{B}\x{C}\x{E}-\x{1F}\x{7F}-\x{9F}\x{FFFD}\p{Cf}\p{Co}])"});
    steps.push_back({Kind::replace, R"([^\S ])", " "});
  }
  if (options.space_chinese) steps.push_back({Kind::replace, fmt::format("(?={0})|(?<={0})", chinese), " "});
  if (options.strip_accents) steps.insert(steps.end(), {{Kind::nfd}, {Kind::replace, R"(\p{Mn})"}});
  if (options.lower_case) steps.push_back({Kind::lower_case});
  return steps;
}

std::vector<Step> bert_pre_tokenizer() {
  return {{Kind::remove, R"(\s+)"}, {Kind::isolate, std::string(punctuation_pattern)}};
}

Step mark_spaces() { return {Kind::replace, " ", std::string(space_mark)}; }

}  // namespace puna
