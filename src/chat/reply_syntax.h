#pragma once

#include <span>

#include "chat/marker.h"

// How each family of models sets reasoning and tool calls apart. The grammar, the parser and the prompt all follow it.
namespace puna {

enum class ArgumentStyle : uint8_t {
  json,
  python,  // (key="text", other=True)
  fenced,  // {key:FENCEtextFENCE,other:true}
  tagged   // each between markers of its own, and strings as bare text
};

/// The calls of a turn are:
///   opening before_first NAME after_name ARGUMENTS after_arguments [before_next NAME ...] closing
struct CallSyntax {
  std::string_view family;
  std::vector<std::string_view> signs;  // its templates have all of these
  Marker opening;
  Marker before_first = {""};
  Marker before_next;  // none, if a turn has one call at most
  Marker after_name = {""};
  Marker after_arguments = {""};
  Marker closing = {""};
  bool is_whole_answer = false;  // the opening is ordinary text, so it counts only at the start

  ArgumentStyle style = ArgumentStyle::json;
  Marker fence;
  // A tagged argument is: before_key KEY before_value VALUE after_value
  Marker before_key;
  Marker before_value;
  Marker before_json;  // if there is one, it takes the place of `before_value` for all but strings
  Marker after_value;
};

/// A reply is: [opening REASONING closing] before_answer ANSWER
struct ReasoningSyntax {
  std::string_view sign;  // in its templates
  Marker opening;
  Marker closing;
  Marker before_answer = {""};
  Marker ignored;  // anywhere in the answer
};

struct ReplySyntax {
  /// Without a template or its signs, it has think tags and the generic calls.
  explicit ReplySyntax(std::string_view template_source = "");

  /// Whether a control token with this spelling is part of a marker.
  bool mentions(std::string_view spelling) const;
  bool is_generic() const { return calls->signs.empty(); }

  const ReasoningSyntax* reasoning;
  const CallSyntax* calls;
  bool is_known_to_reason;
};

}  // namespace puna
