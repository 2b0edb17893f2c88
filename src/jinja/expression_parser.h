#pragma once

#include "jinja/cursor.h"

namespace puna::jinja {

Expression parse_expression(Cursor& cursor);
/// Stops before `if`, which a loop and a branch keep for themselves.
Expression parse_unconditional(Cursor& cursor);
/// One item, or a tuple when commas follow.
Expression parse_tuple(Cursor& cursor, Expression (*parse_item)(Cursor&) = parse_expression);
/// What can be assigned to: a name, a namespace's attribute, or targets in brackets.
Expression parse_target(Cursor& cursor);
/// A filter's name and arguments, and any further filters.
Expression parse_filters(Cursor& cursor, Expression subject);
/// Attaches to `parent` what `parse_item` reads, between commas, and passes `closer`.
void parse_items(Cursor& cursor, Expression& parent, std::string_view closer, Expression (*parse_item)(Cursor&));

}  // namespace puna::jinja
