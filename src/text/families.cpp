#include "text/families.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

// The patterns are those of each model's published tokenizer, put together from the parts that they share.

constexpr const char* contraction = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
constexpr const char* word_lead = R"([^\r\n\p{L}\p{N}]?)";
constexpr const char* symbols = R"( ?[^\s\p{L}\p{N}]+[\r\n]*)";
constexpr const char* symbols_and_slashes = R"( ?[^\s\p{L}\p{N}]+[\r\n/]*)";
constexpr const char* spaces = R"(\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* digit = R"(\p{N})";
constexpr const char* three_digits = R"(\p{N}{1,3})";
constexpr const char* cased_letters =
    "A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF\u0370-\u0373\u0376"
    "\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5\u03F7-\u0481\u048A-\u052F"
    "\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77"
    "\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D"
    "\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4"
    "\u1FF6-\u1FFC\u2102\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139"
    "\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4\u2CEB-\u2CEE\u2CF2\u2CF3\uA640-\uA66D"
    "\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06\uFB13-\uFB17\uFF21-\uFF3A"
    "\uFF41-\uFF5A\U00010400-\U0001044F\U000104B0-\U000104D3\U000104D8-\U000104FB\U00010C80-\U00010CB2"
    "\U00010CC0-\U00010CF2\U000118A0-\U000118DF\U0001E900-\U0001E943";

std::string plain_words(std::string_view digits, std::string_view others = symbols) {
  return fmt::format(R"({}|{}\p{{L}}+|{}|{}|{})", contraction, word_lead, digits, others, spaces);
}

/// Words that also end where lower case turns to upper.
std::string cased_words(std::string_view ending, std::string_view digits, std::string_view others,
                        std::string_view except = "") {
  const std::string upper = fmt::format(R"([\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{}])", except);
  const std::string lower = fmt::format(R"([\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{}])", except);
  return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}|{4}|{5}|{6}", word_lead, upper, lower, ending, digits, others,
                     spaces);
}

/// Isolates each of the first patterns, spells the bytes, and isolates each of the others.
std::vector<Step> isolating(std::initializer_list<std::string_view> patterns,
                            std::initializer_list<std::string_view> afterwards = {}) {
  std::vector<Step> steps;
  for (const std::string_view pattern : patterns) steps.push_back({Step::Kind::isolate, std::string(pattern)});
  steps.push_back({Step::Kind::spell_bytes});
  for (const std::string_view pattern : afterwards) steps.push_back({Step::Kind::isolate, std::string(pattern)});
  return steps;
}

std::vector<Family> make_families() {
  const std::string optional_contraction = fmt::format("{}?", contraction);
  const std::string llama3 = plain_words(three_digits);
  const std::string o200k = cased_words(optional_contraction, three_digits, symbols_and_slashes);
  const std::string kimi =
      R"([\p{Han}]+|)" + cased_words(optional_contraction, three_digits, symbols, R"(&&[^\p{Han}])");
  const std::string qwen35 = fmt::format("{}|{}{}|{}", contraction, word_lead,
                                         R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)", spaces);
  const std::string deepseek3 = R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|)"
                                R"([^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|)" +
                                std::string(spaces);
  const std::string bailing = R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|)"
                              R"(\s*[\r\n]|\s+(?!\S)|\s+)";
  const std::string_view east_asian = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
  const std::string_view bloom = R"( ?[^(\s|[.,!?…。，、।۔،])]+)";
  return {
      {"gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum modern-bert roberta-bpe "
       "jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code",
       isolating({gpt2_pattern})},
      {"smollm starcoder refact command-r codeshell exaone minerva-7b mellum2", isolating({digit, gpt2_pattern})},
      {.names = "llama-bpe llama3 llama-v3 falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano",
       .pre_tokenizer = isolating({llama3}),
       .whole_words = true,
       .add_bos = true},
      {"dbrx smaug-bpe glm4 chatglm-bpe", isolating({llama3})},
      {.names = "qwen2 deepseek-r1-qwen", .pre_tokenizer = isolating({plain_words(digit)}), .nfc = true},
      {"stablelm2 hunyuan solar-open grok-2 megrez kormo f2llmv2", isolating({plain_words(digit)})},
      {.names = "qwen35", .pre_tokenizer = isolating({qwen35}), .nfc = true},
      {.names = "gpt-4o llama4 granite-embed-multi-97m", .pre_tokenizer = isolating({o200k}), .whole_words = true},
      {"minimax-m2 kanana2 talkie", isolating({o200k})},
      {"tiny_aya cohere2moe", isolating({digit_groups_pattern, o200k})},
      {.names = "tekken",
       .pre_tokenizer = isolating({cased_words("", digit, symbols_and_slashes)}),
       .whole_words = true,
       .add_bos = true},
      {.names = "kimi-k2", .pre_tokenizer = isolating({kimi}), .whole_words = true},
      {"deepseek-v3 hunyuan-dense joyai-llm",
       isolating({three_digits, "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+", deepseek3})},
      {"deepseek-llm", isolating({R"([\r\n])", fmt::format(R"(\s?[{}]+)", cased_letters),
                                  "\\s?[!-/:-~！-／：-～‘-‟\u3000-。]+", R"(\s+$)", east_asian, digit})},
      {"deepseek-coder", isolating({R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", east_asian, digit})},
      {"falcon", isolating({std::string(punctuation_pattern) + "+", gpt2_pattern}, {R"(\p{N}+)", "[0-9][0-9][0-9]"})},
      {"bloom poro-chat gpt3-finnish", isolating({bloom})},
      {"viking", isolating({bloom, digit})},
      {"bailingmoe bailingmoe2 llada-moe", isolating({bailing})},
      {"seed-coder", isolating({plain_words(R"(\p{N}{1})", R"( ?[^\s\p{L}\p{N}\r\n]+)")})},
      {.names = "minicpm5", .pre_tokenizer = isolating({three_digits, plain_words(R"(\p{N}+)")}), .whole_words = true},
      {"laguna", isolating({R"([^\n]+|[\n]+)", plain_words(digit)})},
      {"default", isolating({R"([\p{P}$+<=>^~|]+)", gpt2_pattern, R"(\p{N}+)", "[0-9][0-9][0-9]"})},
  };
}

/// Publishers write a line end in a pattern either way, and keep the matches of a pattern that matches everything.
Step in_usual_form(const Step& step) {
  Step usual{.kind = step.kind == Step::Kind::keep && step.pattern.ends_with(spaces) ? Step::Kind::isolate : step.kind};
  for (const char byte : step.pattern) {
    if (byte == '\r' || byte == '\n') {
      usual.pattern += byte == '\r' ? R"(\r)" : R"(\n)";
    } else {
      usual.pattern += byte;
    }
  }
  return usual;
}

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all = make_families();
  return all;
}

const Family& find_family(std::string_view name) {
  for (const Family& family : families()) {
    if (std::ranges::count(split(family.names, ' '), name) > 0) return family;
  }
  fail("the pre-tokenizer {} is not supported; open the model's Hugging Face folder instead", quote(name));
}

std::optional<std::string_view> find_family_name(std::span<const Step> pre_tokenizer, bool whole_words) {
  std::optional<std::string_view> name;
  for (const Family& family : families()) {
    if (!std::ranges::equal(family.pre_tokenizer, pre_tokenizer, {}, {}, in_usual_form)) continue;
    if (name && family.whole_words != whole_words) continue;
    name = split(family.names, ' ')[0];
    if (family.whole_words == whole_words) break;
  }
  return name;
}

}  // namespace puna
