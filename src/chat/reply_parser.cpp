#include "chat/reply_parser.h"

#include <algorithm>
#include <utility>

#include "base/strings.h"

namespace puna {
namespace {

size_t leading_space(std::string_view text) { return std::min(text.find_first_not_of(white_space), text.size()); }
size_t before_space(std::string_view text, size_t end) { return text.substr(0, end).find_last_not_of(white_space) + 1; }

}  // namespace

ReplyParser::ReplyParser(const ReplyRules& rules)
    : rules_(&rules),
      syntax_(rules.syntax.reasoning),
      place_(rules.reasoning == ReasoningStart::open ? Place::opened : Place::start) {}

ReplyParser::Parts ReplyParser::push(std::string_view text, bool is_last) {
  text_ = held_ += text;
  is_last_ = is_last;
  while (advance()) {
  }
  held_.erase(0, held_.size() - text_.size());
  return std::exchange(parts_, {});
}

std::string_view ReplyParser::take(size_t size) { return std::exchange(text_, text_.substr(size)).substr(0, size); }

bool ReplyParser::advance() {
  switch (place_) {
    case Place::start:
      return read_start();
    case Place::opened:
    case Place::closed: {
      // The opening of a call may start with a space of its own.
      const Marker::Match call = rules_->syntax.calls->opening.find(text_, is_last_);
      const size_t space = leading_space(text_);
      const bool is_call_next = place_ == Place::closed && !rules_->tools.empty() && call.begin < space;
      parts_.preamble += take(is_call_next ? call.begin : space);
      if (text_.empty() || (is_call_next && !call)) return false;
      place_ = place_ == Place::opened ? Place::reasoning : Place::answer;
      return true;
    }
    case Place::reasoning:
      return read_reasoning();
    case Place::answer:
      return read_answer();
    case Place::calls:
      return read_calls();
  }
  return false;
}

bool ReplyParser::read_start() {
  const size_t space = leading_space(text_);
  const Marker::Match opening = syntax_->opening.match(text_.substr(space), is_last_);
  if (opening.is_undecided()) return false;
  if (opening) parts_.preamble += take(space + opening.end);
  place_ = opening ? Place::opened : Place::answer;
  return true;
}

void ReplyParser::add_reasoning(std::string_view text) {
  parts_.reasoning += text;
  parts_.preamble += text;
}

bool ReplyParser::read_reasoning() {
  const Marker::Match closing = syntax_->closing.find(text_, is_last_);
  const bool may_call = !rules_->tools.empty() && !rules_->syntax.calls->is_whole_answer && quoted_.empty();
  const Marker::Match call = (may_call ? rules_->syntax.calls->opening : Marker()).find(text_, is_last_);
  if (call && call.end <= closing.begin) {
    const size_t size = before_space(text_, call.begin);
    add_reasoning(take(size));
    quoted_ = take(call.end - size);
    return true;
  }
  const size_t size = before_space(text_, closing ? closing.begin : std::min(closing.begin, call.begin));
  if (quoted_.empty()) {
    add_reasoning(take(size));
  } else {
    quoted_ += take(size);
  }
  if (!closing && !is_last_) return false;
  if (!closing && !quoted_.empty() && take_last_calls()) return false;
  add_reasoning(std::exchange(quoted_, {}));
  parts_.preamble += take(closing.end - size);
  place_ = Place::closed;
  return true;
}

/// The model may have quoted other calls before the ones that it ends with.
bool ReplyParser::take_last_calls() {
  const std::string_view all = quoted_;
  const Marker& opening = rules_->syntax.calls->opening;
  // Each try may read to the end.
  constexpr size_t most_tries = 16;
  for (size_t first = 0, tries = 0; tries < most_tries; ++tries) {
    const Marker::Match call = opening.find(all.substr(first), true);
    if (!call) break;
    std::string_view rest = all.substr(first + call.end);
    std::vector<CallPiece> pieces;
    CallReader(*rules_, 0, "").read(rest, true, pieces);
    if (!pieces.empty() && pieces.back().ending == CallPiece::Ending::whole && trim(rest).empty()) {
      add_reasoning(all.substr(0, before_space(all, first + call.begin)));
      parts_.calls = std::move(pieces);
      return true;
    }
    first += call.end;
  }
  return false;
}

bool ReplyParser::read_answer() {
  const CallSyntax& calls = *rules_->syntax.calls;
  const bool is_only_first = calls.is_whole_answer || rules_->has_format;
  const bool may_call = !rules_->tools.empty() && !(is_only_first && has_answered_);
  Marker::Match call = (may_call ? calls.opening : Marker()).find(text_, is_last_);
  if (is_only_first && call.begin > leading_space(text_)) call = Marker().find(text_, true);
  const Marker::Match ignored = syntax_->ignored.find(text_, is_last_);
  const size_t end = std::min(call.begin, ignored.begin);
  // The space before a call is the template's, not the answer's.
  const bool may_precede_call = may_call && (call || !is_last_) && !(ignored && ignored.begin == end);
  const size_t size = may_precede_call || call_count_ > 0 ? before_space(text_, end) : end;
  has_answered_ |= before_space(text_, size) > 0;
  parts_.answer += take(size);
  if (ignored && ignored.begin == end) {
    take(ignored.end - size);
  } else if (call && call.begin == end) {
    calls_.emplace(*rules_, call_count_, std::string(take(call.end - size)));
    place_ = Place::calls;
  } else {
    return false;
  }
  return true;
}

bool ReplyParser::read_calls() {
  calls_->read(text_, is_last_, parts_.calls);
  if (!calls_->is_over()) return false;
  call_count_ = calls_->next_index();
  // After a call, that is the start of another which a limit cut short.
  if (call_count_ == 0) parts_.answer += calls_->unused_text();
  has_answered_ = true;
  place_ = Place::answer;
  return true;
}

}  // namespace puna
