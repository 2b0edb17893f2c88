#pragma once

#include <optional>

#include "chat/reply_rules.h"
#include "chat/value_reader.h"

namespace puna {

/// More of a tool call. Its first piece has its name, and its last an ending.
struct CallPiece {
  enum class Ending : uint8_t { none, whole, broken };

  size_t index = 0;
  std::string name;
  std::string arguments;  // of the JSON object
  Ending ending = Ending::none;
  std::string text;  // of one that is broken: all that the model wrote of it
};

/// Reads a turn's calls as they come, from after their opening.
class CallReader {
 public:
  /// The rules outlive it. `opening` is the text that came before.
  CallReader(const ReplyRules& rules, size_t first_index, std::string opening);

  /// Takes from the front of the text what it can be sure of. With `is_last`, it comes to an end.
  void read(std::string_view& text, bool is_last, std::vector<CallPiece>& pieces);

  bool is_over() const { return place_ == Place::over; }
  size_t next_index() const { return next_index_; }
  /// When it is over: the text that it took for a call which never got a name.
  const std::string& unused_text() const { return taken_; }

 private:
  enum class Place : uint8_t { first, name, object, argument, key, text, value, after_arguments, next, closing, over };

  // Each is false when it must wait for more text.
  bool advance();
  bool pass(const Marker& marker, Place if_found, Place otherwise);
  bool read_name();
  bool read_object();
  bool start_argument();
  bool read_key();
  bool read_value();
  bool end_call(bool is_whole, Place next);

  void take(size_t size);
  void emit(std::string_view json);
  std::optional<std::string> typed_value() const;

  const ReplyRules* rules_;
  const CallSyntax* syntax_;
  Place place_ = Place::first;
  size_t next_index_;
  std::string taken_;  // for the present call
  const ToolOutline* tool_ = nullptr;
  std::string arguments_;
  std::optional<ValueReader> object_;
  ToolOutline::Types types_ = 0;  // of the tagged value
  std::string value_;
  // During `read`.
  std::string_view text_;
  bool is_last_ = false;
  std::vector<CallPiece>* pieces_ = nullptr;
};

}  // namespace puna
