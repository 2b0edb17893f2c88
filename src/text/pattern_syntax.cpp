#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "text/pattern.h"

namespace puna {
namespace {

constexpr size_t longest_pattern = 16384;
constexpr std::string_view word_members = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
constexpr std::string_view general_categories =
    "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Cs Co Cn";

/// Rewrites what PCRE2 would read differently without a word: \s takes in U+180E, \w leaves out marks, \p{Han} takes
/// in the punctuation used with Han, and a class has neither nesting nor &&.
class Translator {
 public:
  explicit Translator(std::string_view source) : source_(source), rest_(source) {}

  std::string translate() {
    std::string result;
    while (!rest_.empty()) result += element();
    return result;
  }

 private:
  [[noreturn]] void refuse(std::string_view construct) const {
    fail("the tokenizer's pattern {} has {}, which is not supported", quote(source_), construct);
  }

  bool skip(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  std::string take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  std::string element() {
    if (skip("[")) return character_class();
    if (skip(R"(\w)")) return fmt::format("[{}]", word_members);
    if (skip(R"(\W)")) return fmt::format("[^{}]", word_members);
    if (skip(R"(\b)")) return fmt::format("(?:(?<=[{0}])(?![{0}])|(?<![{0}])(?=[{0}]))", word_members);
    if (rest_.starts_with('\\')) return escape();
    if (rest_.starts_with("}+")) refuse("a repeat of a counted repeat");
    if (rest_.starts_with("(?m") || rest_.starts_with("(*")) refuse(quote(rest_.substr(0, 3)));
    return take(1);
  }

  /// An escape that is written the same way inside and outside a class.
  std::string escape() {
    if (skip(R"(\s)")) return R"(\p{White_Space})";
    if (skip(R"(\S)")) return R"(\P{White_Space})";
    if (skip(R"(\v)")) return R"(\x0B)";
    if (skip(R"(\u)")) return fmt::format(R"(\x{{{}}})", take(4));
    if (skip(R"(\x{)")) return fmt::format(R"(\x{{{}}})", braced());
    if (rest_.starts_with(R"(\p{)") || rest_.starts_with(R"(\P{)")) return property();
    if (rest_.size() > 1 && std::string_view("hHBWQ").find(rest_[1]) != std::string_view::npos)
      refuse(rest_.substr(0, 2));
    return take(2);
  }

  /// Up to and past the closing brace.
  std::string braced() {
    std::string inside = take(rest_.find('}'));
    if (!skip("}")) refuse("an unfinished escape");
    return inside;
  }

  std::string property() {
    const std::string opening = take(3);
    const std::string name = braced();
    const bool is_script = name.size() > 2 && name != "Alphabetic" && name != "White_Space" && name != "Emoji";
    return fmt::format("{}{}{}}}", opening, is_script ? "sc:" : "", name);
  }

  /// Up to the closing bracket or &&, with nested classes flattened.
  std::string members() {
    std::string result;
    for (size_t depth = 0; depth > 0 || !(rest_.starts_with(']') || rest_.starts_with("&&"));) {
      if (rest_.empty()) refuse("an unfinished class");
      if (rest_.starts_with("[^") || rest_.starts_with("[:") || rest_.starts_with("&&")) refuse("such a nested class");
      if (skip("[")) {
        ++depth;
      } else if (skip("]")) {
        --depth;
      } else if (skip(R"(\w)")) {
        result += word_members;
      } else {
        result += rest_.starts_with('\\') ? escape() : take(1);
      }
    }
    return result;
  }

  /// The general categories that a list of them leaves out.
  std::string other_categories(std::string_view listed) const {
    std::vector<std::string_view> others = split(general_categories, ' ');
    while (!listed.empty()) {
      const size_t end = listed.find('}');
      if (!listed.starts_with(R"(\p{)") || end < 4 || end > 5) refuse("&& after more than general categories");
      std::erase_if(others, [&](std::string_view category) { return category.starts_with(listed.substr(3, end - 3)); });
      listed.remove_prefix(end + 1);
    }
    std::string result;
    for (const std::string_view category : others) result += fmt::format(R"(\p{{{}}})", category);
    return result;
  }

  std::string character_class() {
    const bool negated = skip("^");
    const std::string listed = members();
    if (skip("]")) return fmt::format("[{}{}]", negated ? "^" : "", listed);
    // A and not B is neither the rest of A nor B. That stays one class, which repeats without using any stack.
    if (negated || !skip("&&[^")) refuse("&& before a class that is not negated");
    const std::string excluded = members();
    if (!skip("]]")) refuse("more than one &&");
    return fmt::format("[^{}{}]", other_categories(listed), excluded);
  }

  std::string_view source_;
  std::string_view rest_;
};

}  // namespace

std::string translate_pattern(std::string_view source) {
  if (source.size() > longest_pattern) {
    fail("the tokenizer's pattern {} is longer than {} bytes", quote(source), longest_pattern);
  }
  // These two, DeepSeek's and Cohere's, would scan a run again from each of its characters.
  if (source == R"(\s+$)") source = R"((?<!\s)\s+$)";
  if (source == digit_groups_pattern) source = R"(\G(?<=\d)\d{3}|(?<!\d)\d{1,3}(?=(?:\d{3})*+\b))";
  return Translator(source).translate();
}

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if (std::string_view(R"(\^$.|?*+()[]{})").find(byte) != std::string_view::npos) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

}  // namespace puna
