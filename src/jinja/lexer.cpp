#include "jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "jinja/unicode.h"

namespace puna::jinja {
namespace {

constexpr size_t nowhere = std::string_view::npos;

/// Without a byte-order mark or a final line break, and with every line ending in "\n".
std::string normalize(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  std::string text;
  for (size_t index = 0; index < source.size(); ++index) {
    if (source.substr(index, 2) != "\r\n") text += source[index] == '\r' ? '\n' : source[index];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Lexeme> read() {
    while (true) {
      const size_t opener = find_opener(position_);
      read_text_before(opener);
      if (opener == nowhere) break;
      if (source_[opener + 1] == '#') {
        skip_comment();
      } else if (const size_t word_end = match_tag(opener, "raw"); word_end != nowhere) {
        read_raw(word_end);
      } else {
        read_tag(source_.substr(opener, 2));
      }
    }
    emit(LexemeKind::end, "");
    return std::move(lexemes_);
  }

 private:
  char at(size_t position) const { return position < source_.size() ? source_[position] : '\0'; }
  bool has_at(size_t position, std::string_view text) const { return source_.substr(position, text.size()) == text; }
  size_t past_sign(size_t position) const { return position + (at(position) == '-' || at(position) == '+' ? 1 : 0); }
  void emit(LexemeKind kind, std::string_view text) { lexemes_.push_back({kind, std::string(text), line_}); }

  void move_to(size_t position) {
    line_ += static_cast<int>(std::ranges::count(source_.substr(position_, position - position_), '\n'));
    position_ = position;
  }

  void emit_until(LexemeKind kind, size_t end) {
    emit(kind, source_.substr(position_, end - position_));
    move_to(end);
  }

  size_t find_opener(size_t from) const {
    size_t brace = source_.find('{', from);
    while (brace != nowhere && at(brace + 1) != '{' && at(brace + 1) != '%' && at(brace + 1) != '#') {
      brace = source_.find('{', brace + 1);
    }
    return brace;
  }

  /// Where the closer of the tag at `opener` starts, if the tag holds only `word`.
  size_t match_tag(size_t opener, std::string_view word) const {
    const size_t start = skip_space(source_, past_sign(opener + 2));
    if (at(opener + 1) != '%' || !has_at(start, word)) return nowhere;
    const size_t closer = skip_space(source_, start + word.size());
    return has_at(past_sign(closer), "%}") ? closer : nowhere;
  }

  /// Emits the text up to `opener` and moves past the opener.
  void read_text_before(size_t opener) {
    std::string_view text = source_.substr(position_, opener - position_);
    if (opener != nowhere && at(opener + 2) == '-') {
      text = without_trailing_space(text);
    } else if (opener != nowhere && at(opener + 2) != '+' && at(opener + 1) != '{') {
      const size_t last_line = text.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || position_ == 0 || at(position_ - 1) == '\n';
      if (starts_line && skip_space(text, last_line) == text.size()) text = text.substr(0, last_line);
    }
    if (!text.empty()) emit(LexemeKind::text, text);
    move_to(opener == nowhere ? source_.size() : past_sign(opener + 2));
  }

  /// Moves past the closer that starts at `start`, sign included, and past the white space that it removes.
  void pass_closer(size_t start, bool trims_line) {
    const size_t end = past_sign(start) + 2;
    if (at(start) == '-') {
      move_to(skip_space(source_, end));
    } else {
      move_to(trims_line && at(start) != '+' && at(end) == '\n' ? end + 1 : end);
    }
  }

  void skip_comment() {
    const size_t closer = source_.find("#}", position_);
    if (closer == nowhere) fail_at_line(line_, "a comment is not closed");
    pass_closer(closer > position_ && past_sign(closer - 1) == closer ? closer - 1 : closer, true);
  }

  void read_raw(size_t closer) {
    pass_closer(closer, false);
    for (size_t opener = find_opener(position_); opener != nowhere; opener = find_opener(opener + 1)) {
      if (const size_t end = match_tag(opener, "endraw"); end != nowhere) {
        read_text_before(opener);
        pass_closer(end, true);
        return;
      }
    }
    fail_at_line(line_, "expected endraw, found the end of the template");
  }

  void read_tag(std::string_view opener) {
    const std::string_view closer = opener == "{{" ? "}}" : "%}";
    emit(LexemeKind::opener, opener);
    open_braces_ = 0;
    for (move_to(skip_space(source_, position_)); position_ < source_.size(); move_to(skip_space(source_, position_))) {
      if (open_braces_ == 0 && has_at(past_sign(position_), closer) && !has_at(position_, "+}}")) {
        emit(LexemeKind::closer, closer);
        pass_closer(position_, closer == "%}");
        return;
      }
      read_lexeme();
    }
  }

  void read_lexeme() {
    const int32_t code = character_at(source_, position_).code;
    if (code == '"' || code == '\'') {
      read_string();
    } else if (has_digit_at(position_)) {
      read_number();
    } else if (code == '_' || is_letter(code)) {
      read_name();
    } else {
      read_punctuation();
    }
  }

  void read_name() {
    size_t end = position_;
    while (end < source_.size()) {
      const Character character = character_at(source_, end);
      if (character.code != '_' && !is_letter(character.code) && !is_digit(character.code)) break;
      end += character.size;
    }
    emit_until(LexemeKind::name, end);
  }

  bool has_digit_at(size_t position) const { return at(position) >= '0' && at(position) <= '9'; }

  size_t past_digits(size_t position) const {
    while (has_digit_at(position) || (at(position) == '_' && has_digit_at(position + 1))) ++position;
    return position;
  }

  void read_number() {
    const size_t whole_end = past_digits(position_);
    size_t end = whole_end;
    // In `pairs.0.1` the digits are two indexes.
    if (at(position_ - 1) != '.') {
      if (at(end) == '.' && has_digit_at(end + 1)) end = past_digits(end + 1);
      if ((at(end) == 'e' || at(end) == 'E') && has_digit_at(past_sign(end + 1))) end = past_digits(past_sign(end + 1));
    }
    emit_until(end == whole_end ? LexemeKind::integer : LexemeKind::floating, end);
    std::erase(lexemes_.back().text, '_');
  }

  void read_punctuation() {
    for (const std::string_view pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (has_at(position_, pair)) return emit_until(LexemeKind::punctuation, position_ + 2);
    }
    if (at(position_) == '{') ++open_braces_;
    if (at(position_) == '}' && open_braces_ > 0) --open_braces_;
    emit_until(LexemeKind::punctuation, position_ + character_at(source_, position_).size);
  }

  void read_string() {
    std::string text;
    size_t next = position_ + 1;
    while (at(next) != at(position_)) {
      if (next + 1 >= source_.size()) fail_at_line(line_, "a string is not closed");
      if (at(next) == '\\') {
        next = read_escape(next + 1, text);
      } else {
        text += at(next++);
      }
    }
    emit(LexemeKind::string, text);
    move_to(next + 1);
  }

  /// Reads what follows a backslash as Python does, and returns where that ends.
  size_t read_escape(size_t start, std::string& text) const {
    const char letter = at(start);
    if (letter == '\n') return start + 1;
    if (const size_t named = std::string_view("\\'\"abfnrtv").find(letter); named != nowhere) {
      text += std::string_view("\\'\"\a\b\f\n\r\t\v")[named];
      return start + 1;
    }
    if (letter >= '0' && letter <= '7') return read_code(source_.substr(start, 3), 8, 1, text) + start;
    if (const size_t index = std::string_view("xuU").find(letter); index != nowhere) {
      const size_t size = size_t{2} << index;
      return read_code(source_.substr(start + 1, size), 16, size, text) + start + 1;
    }
    text += '\\';
    return start;
  }

  size_t read_code(std::string_view digits, int base, size_t fewest, std::string& text) const {
    uint32_t code = 0;
    const auto size = static_cast<size_t>(
        std::from_chars(digits.data(), digits.data() + digits.size(), code, base).ptr - digits.data());
    if (size < fewest || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) {
      fail_at_line(line_, "expected the code of a character in an escape, found " + quote(digits));
    }
    text += encode(static_cast<int32_t>(code));
    return size;
  }

  std::string_view source_;
  size_t position_ = 0;
  int line_ = 1;
  int open_braces_ = 0;  // "}}" inside a dict does not close the tag
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> read_lexemes(std::string_view source) { return Lexer(normalize(source)).read(); }

void fail_at_line(int line, std::string_view message) { fail("template line {}: {}", line, message); }

}  // namespace puna::jinja
