#pragma once

#include <optional>

#include "jinja/sandbox.h"
#include "jinja/unicode.h"

/// Operations on strings. Each byte of a result is marked literal when the byte that it came from was.
namespace puna::jinja {

/// Appends part of `source`, with its marks.
void append(MarkedText& target, const MarkedText& source, ByteRange range);
MarkedText all_literal(std::string text);

/// What to write in place of a character; nothing keeps it.
using Rewrite = std::function<std::optional<std::string>(int32_t code)>;

/// Builds a string within a sandbox's limits.
class TextBuilder {
 public:
  explicit TextBuilder(Sandbox& sandbox) : sandbox_(sandbox), string_(sandbox.make<String>()) {}

  void add(std::string_view text, bool is_literal = false);
  void add(const MarkedText& source, ByteRange range);
  void add(const MarkedText& source) { add(source, {0, source.text.size()}); }
  void add_repeated(std::string_view text, int64_t count);
  void add_rewritten(const MarkedText& source, const Rewrite& rewrite);
  Value finish() { return {Kind::string, std::move(string_)}; }
  Sandbox& sandbox() const { return sandbox_; }

 private:
  Sandbox& sandbox_;
  std::shared_ptr<String> string_;
};

Value substring(Sandbox& sandbox, const Value& string, ByteRange range);
/// Where each character starts, followed by the size of the text.
std::vector<uint32_t> character_starts(Sandbox& sandbox, std::string_view text);

struct Search {
  int64_t most = -1;  // negative for all
  bool from_end = false;
};
/// Where `needle` occurs without overlapping, in ascending order. Takes linear time.
std::vector<size_t> find_all(Sandbox& sandbox, std::string_view text, std::string_view needle, Search search);

enum class Ends : uint8_t { left, right, both };
/// Removes `characters`, or white space when none are given.
Value strip(Sandbox& sandbox, const Value& string, const Value& characters, Ends ends);
Value replace(Sandbox& sandbox, const Value& string, const Value& old_text, const Value& new_text, int64_t most);
Value split_lines(Sandbox& sandbox, const Value& string, bool keep_ends);

enum class Case : uint8_t {
  lower,
  upper,
  capitalized,
  title,        // str.title(): a word is a run of letters
  jinja_title,  // the filter: a word follows a space, a hyphen or an opening bracket
};
Value change_case(Sandbox& sandbox, const Value& string, Case wanted);
/// Python's isupper() and islower().
bool has_only_case(Sandbox& sandbox, std::string_view text, bool upper);

}  // namespace puna::jinja
