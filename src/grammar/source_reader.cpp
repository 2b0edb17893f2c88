#include "grammar/source_reader.h"

#include <charconv>

#include "base/error.h"
#include "text/unicode.h"

namespace puna::grammar {

SourceReader::SourceReader(std::string_view source) : source_(source) {
  place_ = valid_utf8_size(source);
  if (!is_at_end()) refuse("expected UTF-8");
  place_ = 0;
  take("\uFEFF");
}

bool SourceReader::take(std::string_view text) {
  if (!rest().starts_with(text)) return false;
  place_ += text.size();
  return true;
}

void SourceReader::expect(std::string_view text) {
  if (!take(text)) refuse("expected " + quote(text));
}

std::string_view SourceReader::take_while(std::string_view letters) {
  const std::string_view taken = rest().substr(0, rest().find_first_not_of(letters));
  place_ += taken.size();
  return taken;
}

std::string_view SourceReader::take_until(std::string_view ending) {
  const std::string_view taken = rest().substr(0, rest().find(ending));
  place_ += taken.size();
  expect(ending);
  return taken;
}

char32_t SourceReader::take_character() {
  if (is_at_end()) refuse("expected a character");
  const Character character = first_character(rest());
  place_ += character.size;
  return character.code;
}

char32_t SourceReader::take_hexadecimal(size_t digits) {
  const std::string_view text = rest().substr(0, digits);
  uint32_t code = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), code, 16);
  if (error != std::errc() || text.size() < digits || end != text.end() || code > last_code)
    refuse(fmt::format("expected a character's code in {} hexadecimal digits", digits));
  place_ += digits;
  return code;
}

std::optional<uint32_t> SourceReader::take_number() {
  take_while(" ");
  const std::string_view digits = take_while("0123456789");
  take_while(" ");
  if (digits.empty()) return std::nullopt;
  uint32_t number = 0;
  // No text is as long as a larger count.
  return std::from_chars(digits.begin(), digits.end(), number).ec == std::errc() ? number : unbounded;
}

std::optional<SourceReader::Count> SourceReader::take_count() {
  if (take("*")) return Count(0, unbounded);
  if (take("+")) return Count(1, unbounded);
  if (take("?")) return Count(0, 1);
  const size_t start = place_;
  if (!take("{")) return std::nullopt;
  const std::optional<uint32_t> least = take_number();
  const std::optional<uint32_t> most = take(",") ? take_number() : least;
  if ((!least && !most) || !take("}")) {
    place_ = start;
    return std::nullopt;
  }
  if (least > most.value_or(unbounded)) refuse("a count runs backwards");
  return Count(least.value_or(0), most.value_or(unbounded));
}

void SourceReader::refuse(std::string_view reason) const {
  const std::string_view before = source_.substr(0, place_);
  fail("line {}, column {}, at {}: {}", std::ranges::count(before, '\n') + 1, place_ - (before.rfind('\n') + 1) + 1,
       is_at_end() ? "the end" : quote(rest().substr(0, 20)), reason);
}

}  // namespace puna::grammar
