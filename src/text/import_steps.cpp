#include "text/import_steps.h"

#include <algorithm>

#include "base/base64.h"
#include "base/error.h"
#include "formats/metadata.h"
#include "text/families.h"
#include "text/recipe.h"
#include "text/unicode.h"

namespace puna {
namespace {

using Kind = Step::Kind;

/// An object inside the settings.
struct Part {
  const Metadata* settings;
  std::string path;

  Part operator/(std::string_view name) const { return {settings, fmt::format("{}.{}", path, name)}; }
  Part operator/(size_t index) const { return {settings, fmt::format("{}.{}", path, index)}; }
  bool has(std::string_view name) const { return settings->contains((*this / name).path); }
  template <typename T>
  T get(std::string_view name) const {
    return settings->get<T>((*this / name).path);
  }
  bool flag(std::string_view name, bool fallback) const { return settings->get((*this / name).path, fallback); }
  std::string text(std::string_view name) const { return get<std::string>(name); }

  [[noreturn]] void refuse(std::string_view name) const {
    fail("{} is {}, which is not supported", (*this / name).path, quote(text(name)));
  }
};

/// The parts of a pipeline in order, with every Sequence opened up.
void flatten(const Part& part, std::string_view list, std::vector<Part>& to) {
  if (!part.has("type")) return;
  if (part.text("type") != "Sequence") {
    to.push_back(part);
    return;
  }
  for (size_t index = 0; (part / list / index).has("type"); ++index) flatten(part / list / index, list, to);
}

std::vector<Part> parts_of(const Metadata& settings, std::string name, std::string_view list) {
  std::vector<Part> parts;
  flatten({&settings, std::move(name)}, list, parts);
  return parts;
}

std::vector<uint8_t> read_character_map(std::string_view text) {
  const std::optional<std::string> bytes = decode_base64(text);
  if (!bytes) fail("the character map should be base64, but is {}", quote(text));
  return {bytes->begin(), bytes->end()};
}

std::string pattern_of(const Part& part) {
  return part.has("pattern.String") ? literal_pattern(part.text("pattern.String")) : part.text("pattern.Regex");
}

std::vector<Step> normalizer_steps(const Part& part) {
  const std::string type = part.text("type");
  if (type == "NFC") return {{Kind::nfc}};
  if (type == "NFD") return {{Kind::nfd}};
  if (type == "NFKC") return {{Kind::nfkc}};
  if (type == "NFKD") return {{Kind::nfkd}};
  if (type == "Lowercase") return {{Kind::lower_case}};
  if (type == "StripAccents") return {{Kind::replace, R"(\p{M})"}};
  if (type == "Precompiled") return {{Kind::map_characters}};
  if (type == "Prepend") return {{.kind = Kind::prepend, .text = part.text("prepend")}};
  if (type == "Replace") return {{Kind::replace, pattern_of(part), part.text("content")}};
  if (type == "Strip") {
    std::vector<Step> steps;
    if (part.flag("strip_left", true)) steps.push_back({Kind::replace, R"(\A\s+)"});
    if (part.flag("strip_right", true)) steps.push_back({Kind::replace, R"((?<!\s)\s+\z)"});
    return steps;
  }
  if (type != "BertNormalizer") part.refuse("type");
  const bool lower_case = part.flag("lowercase", true);
  return bert_normalizer({.clean = part.flag("clean_text", true),
                          .space_chinese = part.flag("handle_chinese_chars", true),
                          .strip_accents = part.flag("strip_accents", lower_case),
                          .lower_case = lower_case});
}

Step splitting_step(const Part& part, std::string pattern) {
  const std::string behavior = part.has("behavior") ? part.text("behavior") : "Isolated";
  const bool inverted = part.flag("invert", false);
  if (behavior == "Isolated") return {Kind::isolate, std::move(pattern)};
  if (behavior == "Removed") return {inverted ? Kind::keep : Kind::remove, std::move(pattern)};
  if (behavior == "Contiguous") {
    return {Kind::isolate, pattern == punctuation_pattern ? pattern + "+" : fmt::format("(?:{})+", pattern)};
  }
  if (behavior == "MergedWithNext" && !inverted) return {Kind::cut_before, std::move(pattern)};
  if (behavior == "MergedWithPrevious" && !inverted) return {Kind::cut_after, std::move(pattern)};
  part.refuse("behavior");
}

std::vector<Step> byte_level_steps(const Part& part) {
  std::vector<Step> steps;
  if (part.flag("add_prefix_space", true)) steps.push_back({.kind = Kind::prefix, .text = " "});
  if (part.flag("use_regex", true)) steps.push_back({Kind::isolate, std::string(gpt2_pattern)});
  steps.push_back({Kind::spell_bytes});
  return steps;
}

std::vector<Step> metaspace_steps(const Part& part) {
  const std::string mark = part.text("replacement");
  if (mark != space_mark) part.refuse("replacement");
  const std::string scheme = part.has("prepend_scheme") ? part.text("prepend_scheme") : "always";
  std::vector<Step> steps = {mark_spaces()};
  if (scheme != "never" && part.flag("add_prefix_space", true)) {
    steps.push_back({.kind = scheme == "first" ? Kind::prefix_first : Kind::prefix, .text = mark});
  }
  if (part.flag("split", true)) steps.push_back({Kind::cut_before, mark});
  return steps;
}

std::vector<Step> pre_tokenizer_steps(const Part& part) {
  const std::string type = part.text("type");
  if (type == "ByteLevel") return byte_level_steps(part);
  if (type == "Metaspace") return metaspace_steps(part);
  if (type == "Split") return {splitting_step(part, pattern_of(part))};
  if (type == "Punctuation") return {splitting_step(part, std::string(punctuation_pattern))};
  if (type == "Digits") return {{Kind::isolate, part.flag("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)"}};
  if (type == "WhitespaceSplit") return {{Kind::remove, R"(\s+)"}};
  if (type == "Whitespace") return {{Kind::keep, R"([\w\x{200C}\x{200D}]+|[^\w\x{200C}\x{200D}\s]+)"}};
  if (type == "BertPreTokenizer") return bert_pre_tokenizer();
  part.refuse("type");
}

Token token_id(int64_t id) {
  if (id < 0 || static_cast<size_t>(id) >= most_tokens)
    fail("post_processor adds the token {}, which cannot exist", id);
  return static_cast<Token>(id);
}

std::vector<PairItem> read_template(const Part& processor, std::string_view name) {
  std::vector<PairItem> items;
  for (size_t index = 0;; ++index) {
    const Part item = processor / name / index;
    const bool is_text = item.has("Sequence.id");
    if (!is_text && !item.has("SpecialToken.id")) return items;
    const Part inside = item / (is_text ? "Sequence" : "SpecialToken");
    const auto segment = static_cast<int32_t>(inside.get<int64_t>("type_id"));
    if (is_text) {
      items.push_back({inside.text("id") == "A" ? PairItem::first_text : PairItem::second_text, segment});
      continue;
    }
    for (const int64_t id : (processor / "special_tokens" / inside.text("id")).get<std::vector<int64_t>>("ids")) {
      items.push_back({token_id(id), segment});
    }
  }
}

void read_post_processor(const Part& part, ImportedSteps& steps) {
  const std::string type = part.text("type");
  if (type == "ByteLevel") return;
  if (!steps.single.empty()) fail("{} is a second post-processor that adds tokens, which is not supported", part.path);
  if (type == "TemplateProcessing") {
    steps.single = read_template(part, "single");
    steps.pair = read_template(part, "pair");
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") part.refuse("type");
  const Token start = token_id(part.get<int64_t>("cls.1"));
  const Token end = token_id(part.get<int64_t>("sep.1"));
  const int32_t segment = type == "BertProcessing" ? 1 : 0;
  steps.single = steps.pair = {{start}, {PairItem::first_text}, {end}};
  if (type == "RobertaProcessing") steps.pair.push_back({end});
  steps.pair.insert(steps.pair.end(), {{PairItem::second_text, segment}, {end, segment}});
}

}  // namespace

ImportedSteps import_steps(const Metadata& settings) {
  ImportedSteps steps;
  for (const Part& part : parts_of(settings, "normalizer", "normalizers")) {
    std::ranges::move(normalizer_steps(part), std::back_inserter(steps.normalizer));
    if (!part.has("precompiled_charsmap")) continue;
    if (!steps.character_map.empty()) fail("{} is a second character map, which is not supported", part.path);
    steps.character_map = read_character_map(part.text("precompiled_charsmap"));
  }
  for (const Part& part : parts_of(settings, "pre_tokenizer", "pretokenizers")) {
    std::ranges::move(pre_tokenizer_steps(part), std::back_inserter(steps.pre_tokenizer));
  }
  for (const Part& part : parts_of(settings, "post_processor", "processors")) read_post_processor(part, steps);
  return steps;
}

}  // namespace puna
