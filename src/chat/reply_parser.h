#pragma once

#include "chat/call_reader.h"

namespace puna {

/// Parts a streamed reply into the reasoning that it may open with, the answer and the tool calls. It holds back only
/// what may still be a marker or the space around one, so the parts are the same however the text is cut.
class ReplyParser {
 public:
  struct Parts {
    std::string reasoning;
    std::string preamble;  // all that comes before the answer, with its markers
    std::string answer;
    std::vector<CallPiece> calls;
  };

  /// The rules outlive it.
  explicit ReplyParser(const ReplyRules& rules);

  /// Takes valid UTF-8. With `is_last`, nothing is held back.
  Parts push(std::string_view text, bool is_last);
  bool is_reasoning() const { return place_ == Place::opened || place_ == Place::reasoning; }

 private:
  enum class Place : uint8_t { start, opened, reasoning, closed, answer, calls };

  // Each is false when it must wait for more text.
  bool advance();
  bool read_start();
  bool read_reasoning();
  bool read_answer();
  bool read_calls();

  void add_reasoning(std::string_view text);
  bool take_last_calls();
  std::string_view take(size_t size);

  const ReplyRules* rules_;
  const ReasoningSyntax* syntax_;
  Place place_;
  std::string held_;
  std::string quoted_;  // reasoning from the opening of a call on, which is a call if the reasoning is never closed
  bool has_answered_ = false;
  size_t call_count_ = 0;
  std::optional<CallReader> calls_;
  // During `push`.
  std::string_view text_;
  bool is_last_ = false;
  Parts parts_;
};

}  // namespace puna
