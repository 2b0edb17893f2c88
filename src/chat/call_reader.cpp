#include "chat/call_reader.h"

#include "base/strings.h"

namespace puna {
namespace {

using grammar::escape_json;
using grammar::JsonType;

constexpr ToolOutline::Types strings = ToolOutline::bit_of(JsonType::string);

}  // namespace

CallReader::CallReader(const ReplyRules& rules, size_t first_index, std::string opening)
    : rules_(&rules), syntax_(rules.syntax.calls), next_index_(first_index), taken_(std::move(opening)) {}

void CallReader::read(std::string_view& text, bool is_last, std::vector<CallPiece>& pieces) {
  text_ = text;
  is_last_ = is_last;
  pieces_ = &pieces;
  while (advance()) {
  }
  if (is_last && !is_over()) {
    take(text_.size());
    end_call(false, Place::over);
  }
  text = text_;
}

void CallReader::take(size_t size) {
  taken_ += text_.substr(0, size);
  text_.remove_prefix(size);
}

void CallReader::emit(std::string_view json) {
  if (json.empty()) return;
  if (pieces_->empty() || pieces_->back().index != next_index_ - 1) pieces_->push_back({.index = next_index_ - 1});
  pieces_->back().arguments += json;
  arguments_ += json;
}

bool CallReader::advance() {
  switch (place_) {
    case Place::first:
      return pass(syntax_->before_first, Place::name, Place::over);
    case Place::name:
      return read_name();
    case Place::object:
      return read_object();
    case Place::argument:
      return start_argument();
    case Place::key:
      return read_key();
    case Place::text:
    case Place::value:
      return read_value();
    case Place::after_arguments:
      return pass(syntax_->after_arguments, Place::next, Place::over);
    case Place::next:
      return pass(syntax_->before_next, Place::name, Place::closing);
    case Place::closing:
      return pass(syntax_->closing, Place::over, Place::over);
    case Place::over:
      break;
  }
  return false;
}

bool CallReader::pass(const Marker& marker, Place if_found, Place otherwise) {
  const Marker::Match match = marker.match(text_, is_last_);
  if (match.is_undecided()) return false;
  // A marker that a limit cut short is no text of the answer.
  const bool is_cut = !match && tool_ != nullptr && marker.match(text_, false).is_undecided();
  take(is_cut ? text_.size() : match.end);
  place_ = match ? if_found : otherwise;
  if (place_ != Place::name && tool_ != nullptr) taken_.clear();
  return true;
}

/// Where nothing follows a name, one may be the start of another.
bool CallReader::read_name() {
  const ToolOutline* longest = nullptr;
  size_t end = 0;
  for (const ToolOutline& tool : rules_->tools) {
    if (!text_.starts_with(tool.name)) {
      if (!is_last_ && tool.name.starts_with(text_)) return false;
      continue;
    }
    const Marker::Match after = syntax_->after_name.match(text_.substr(tool.name.size()), is_last_);
    if (after.is_undecided()) return false;
    if (!after || tool.name.size() + after.end < end) continue;
    longest = &tool;
    end = tool.name.size() + after.end;
  }
  place_ = longest == nullptr ? Place::over : syntax_->style == ArgumentStyle::tagged ? Place::argument : Place::object;
  if (longest == nullptr) return true;
  take(end);
  tool_ = longest;
  arguments_.clear();
  object_.emplace(syntax_->fence);
  pieces_->push_back({.index = next_index_++, .name = tool_->name});
  return true;
}

bool CallReader::end_call(bool is_whole, Place next) {
  if (pieces_->empty() || pieces_->back().index != next_index_ - 1) pieces_->push_back({.index = next_index_ - 1});
  pieces_->back().ending = is_whole ? CallPiece::Ending::whole : CallPiece::Ending::broken;
  if (!is_whole) pieces_->back().text = taken_;
  taken_.clear();
  place_ = is_whole ? next : Place::over;
  return true;
}

bool CallReader::read_object() {
  std::string_view rest = text_;
  std::string json;
  object_->read(rest, json);
  take(text_.size() - rest.size());
  emit(json);
  return object_->is_done() &&
         end_call(arguments_.starts_with('{') && grammar::is_json(arguments_), Place::after_arguments);
}

bool CallReader::start_argument() {
  const Marker::Match key = syntax_->before_key.match(text_, is_last_);
  const Marker::Match end = syntax_->after_arguments.match(text_, is_last_);
  if (key) {
    take(key.end);
    place_ = Place::key;
    return true;
  }
  if (!end && (key.is_undecided() || end.is_undecided())) return false;
  if (end) emit(arguments_.empty() ? "{}" : "}");
  return end_call(static_cast<bool>(end), Place::after_arguments);
}

bool CallReader::read_key() {
  const Marker::Match text = syntax_->before_value.find(text_, is_last_);
  const Marker::Match json = syntax_->before_json.find(text_, is_last_);
  const bool is_json = json && (!text || json.begin < text.begin);
  if (!text && !is_json) return false;
  const std::string_view key = text_.substr(0, (is_json ? json : text).begin);
  const auto known = tool_->types.find(key);
  types_ = known == tool_->types.end() ? tool_->other_types : known->second;
  if (syntax_->before_json.exists()) types_ = is_json ? ~strings : strings;
  place_ = types_ == strings ? Place::text : Place::value;
  emit(
      fmt::format(R"({}"{}":{})", arguments_.empty() ? '{' : ',', escape_json(key), place_ == Place::text ? "\"" : ""));
  take((is_json ? json : text).end);
  return true;
}

/// The bare text as JSON, unless the schema makes it a string.
std::optional<std::string> CallReader::typed_value() const {
  const std::string listed = fmt::format("[{}]", trim(value_));
  std::string_view rest = listed;
  std::string json;
  ValueReader reader(syntax_->fence);
  reader.read(rest, json);
  if (!reader.is_done() || !rest.empty() || !grammar::is_json(json = json.substr(1, json.size() - 2)))
    return std::nullopt;
  const grammar::JsonValue value = grammar::parse_json(json);
  const bool is_fraction = value.is(JsonType::number) && value.text.find('.') != std::string::npos;
  const ToolOutline::Types own = is_fraction ? ToolOutline::fractions : ToolOutline::bit_of(value.type);
  return (types_ & strings) == 0 || (own != strings && (types_ & own) != 0) ? std::optional(json) : std::nullopt;
}

bool CallReader::read_value() {
  const Marker::Match end = syntax_->after_value.find(text_, is_last_);
  const std::string_view part = text_.substr(0, end.begin);
  const std::string_view marker = end ? text_.substr(end.begin, end.end - end.begin) : "";
  take(part.size() + marker.size());
  if (place_ == Place::text) emit(escape_json(part) + (end ? "\"" : ""));
  if (place_ == Place::value) value_ += part;
  if (!end) return false;
  if (place_ == Place::value) {
    const std::optional<std::string> json = typed_value();
    if (!json && (types_ & strings) == 0 && value_.find('"') != std::string::npos) {
      // The marker is inside a string of the value.
      value_ += marker;
      return true;
    }
    emit(json.value_or('"' + escape_json(value_) + '"'));
    value_.clear();
  }
  place_ = Place::argument;
  return true;
}

}  // namespace puna
