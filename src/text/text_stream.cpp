#include "text/text_stream.h"

#include <algorithm>
#include <utility>

#include "text/unicode.h"

namespace puna {

TextStream::TextStream(const Tokenizer& tokenizer, DecodeOptions options) : tokenizer_(&tokenizer), options_(options) {}

std::string TextStream::push(Token token) {
  const std::string bytes = std::exchange(held_, {}) + tokenizer_->decode(std::span(&token, 1), options_);
  const bool is_shown = options_.show_special || !tokenizer_->is_control(token);
  if (is_shown && !tokenizer_->bytes(token).empty()) options_.continuation = true;
  if (!bytes.empty()) {
    const Character last = last_character(bytes);
    if (last.cut_off) held_ = bytes.substr(bytes.size() - last.size);
  }
  return to_valid_utf8(std::string_view(bytes).substr(0, bytes.size() - held_.size()));
}

std::string TextStream::finish() { return to_valid_utf8(std::exchange(held_, {})); }

void StopMatcher::Search::advance(char byte) {
  while (matched > 0 && stop[matched] != byte) matched = fallback[matched - 1];
  if (stop[matched] == byte) ++matched;
}

StopMatcher::StopMatcher(std::vector<std::string> stops) {
  for (std::string& stop : stops) {
    if (stop.empty()) continue;
    // A stop string that is not UTF-8 could otherwise cut a character in two.
    Search search{.stop = is_valid_utf8(stop) ? std::move(stop) : to_valid_utf8(stop), .fallback = {0}};
    for (size_t index = 1; index < search.stop.size(); ++index) {
      search.advance(search.stop[index]);
      search.fallback.push_back(search.matched);
    }
    search.matched = 0;
    searches_.push_back(std::move(search));
  }
}

std::string StopMatcher::push(std::string_view text) {
  if (found_) return {};
  for (const char byte : text) {
    held_ += byte;
    for (Search& search : searches_) {
      search.advance(byte);
      // Of those that end together, the longest starts first.
      if (search.matched == search.stop.size() && (!found_ || search.matched > found_->size())) found_ = search.stop;
    }
    if (found_) {
      held_.resize(held_.size() - found_->size());
      return std::exchange(held_, {});
    }
  }
  size_t undecided = 0;
  for (const Search& search : searches_) undecided = std::max(undecided, search.matched);
  std::string released = held_.substr(0, held_.size() - undecided);
  held_.erase(0, released.size());
  return released;
}

std::string StopMatcher::finish() {
  for (Search& search : searches_) search.matched = 0;
  return std::exchange(held_, {});
}

}  // namespace puna
