#include "chat/reasoning.h"

#include <algorithm>
#include <utility>

namespace puna {
namespace {

constexpr std::string_view spaces = " \t\r\n";

/// Where the closing tag starts, or may start once more text has come; otherwise the end.
size_t find_closing(std::string_view text, bool is_last) {
  if (const size_t whole = text.find(reasoning_closing); whole != std::string_view::npos) return whole;
  const size_t last = text.rfind('<');
  return !is_last && last != std::string_view::npos && reasoning_closing.starts_with(text.substr(last)) ? last
                                                                                                        : text.size();
}

}  // namespace

ReasoningSplitter::Parts ReasoningSplitter::push(std::string_view text, bool is_last) {
  held_ += text;
  Parts parts;
  while (advance(parts, is_last)) place_ = static_cast<Place>(static_cast<uint8_t>(place_) + 1);
  if (place_ == Place::answer) parts.answer = std::exchange(held_, {});
  if (is_last) pass(held_.size(), parts);
  return parts;
}

void ReasoningSplitter::pass(size_t size, Parts& parts) {
  parts.preamble.append(held_, 0, size);
  held_.erase(0, size);
}

/// Takes what belongs to the present place. True when the next place has begun.
bool ReasoningSplitter::advance(Parts& parts, bool is_last) {
  const size_t blank = std::min(held_.find_first_not_of(spaces), held_.size());
  const std::string_view text = held_;
  switch (place_) {
    case Place::start:
      if (text.substr(blank).starts_with(reasoning_opening)) {
        pass(blank + reasoning_opening.size(), parts);
        return true;
      }
      if (is_last || !reasoning_opening.starts_with(text.substr(blank))) place_ = Place::answer;
      return false;
    case Place::opened:
    case Place::closed:
      pass(blank, parts);
      return !held_.empty();
    case Place::reasoning: {
      const size_t tag = find_closing(text, is_last);
      const size_t end = text.substr(0, tag).find_last_not_of(spaces) + 1;
      const bool is_closed = text.substr(tag).starts_with(reasoning_closing);
      parts.reasoning += text.substr(0, end);
      pass(is_closed ? tag + reasoning_closing.size() : end, parts);
      return is_closed;
    }
    case Place::answer:
      break;
  }
  return false;
}

}  // namespace puna
