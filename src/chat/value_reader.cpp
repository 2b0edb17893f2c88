#include "chat/value_reader.h"

#include "base/strings.h"
#include "grammar/json_value.h"

namespace puna {

using grammar::escape_json;

void ValueReader::read(std::string_view& text, std::string& json) {
  for (size_t taken = 1; taken > 0 && !text.empty() && !is_done_; text.remove_prefix(taken))
    taken = quote_ == 0        ? read_outside(text, json)
            : quote_ == fenced ? read_fenced(text, json)
                               : read_quoted(text, json);
}

size_t ValueReader::read_outside(std::string_view text, std::string& json) {
  const char letter = text[0];
  const auto is_one_of = [&](std::string_view letters) { return letters.find(letter) != std::string_view::npos; };
  const Marker::Match fence = fence_->match(text, false);
  if (fence.is_undecided()) return 0;
  if (is_one_of(white_space)) {
    if (!closers_.empty()) json += letter;
  } else if (is_one_of("{([")) {
    expects_key_ = letter != '[';
    json += expects_key_ ? '{' : '[';
    closers_ += expects_key_ ? '}' : ']';
  } else if (closers_.empty()) {
    is_done_ = true;
    return 0;
  } else if (is_one_of("})]")) {
    json += closers_.back();
    closers_.pop_back();
    is_done_ = closers_.empty();
  } else if (is_one_of(",:=")) {
    json += letter == ',' ? ',' : ':';
    expects_key_ = letter == ',' && closers_.back() == '}';
  } else if (fence || is_one_of("\"'")) {
    quote_ = fence ? fenced : letter;
    json += '"';
    return fence ? fence.end : 1;
  } else {
    return read_word(text, json);
  }
  return 1;
}

size_t ValueReader::read_word(std::string_view text, std::string& json) const {
  const size_t end = text.find_first_of(expects_key_ ? ":=" : ",})] \t\r\n");
  if (end == std::string_view::npos) return 0;
  const std::string_view word = trim(text.substr(0, end));
  if (expects_key_) {
    json += '"' + escape_json(word) + '"';
  } else {
    json += word == "True" ? "true" : word == "False" ? "false" : word == "None" ? "null" : word;
  }
  return end;
}

size_t ValueReader::read_quoted(std::string_view text, std::string& json) {
  if (text[0] != '\\') {
    if (text[0] == quote_) quote_ = 0;
    json += quote_ == 0 ? "\"" : escape_json(text.substr(0, 1));
    return 1;
  }
  if (text.size() < 2) return 0;
  json += text[1] == '\'' ? "'" : text[1] == 'x' ? "\\u00" : text.substr(0, 2);
  return 2;
}

size_t ValueReader::read_fenced(std::string_view text, std::string& json) {
  const Marker::Match fence = fence_->find(text, false);
  json += escape_json(text.substr(0, fence.begin));
  if (!fence) return fence.begin;
  json += '"';
  quote_ = 0;
  return fence.end;
}

}  // namespace puna
