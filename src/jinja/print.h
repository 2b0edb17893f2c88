#pragma once

#include "jinja/text.h"

namespace puna::jinja {

/// Python's str() and repr().
void print(TextBuilder& out, const Value& value);
void print_representation(TextBuilder& out, const Value& value);
Value to_string(Sandbox& sandbox, const Value& value);
/// As Python prints it. `number` is an integer or a float.
std::string number_text(const Value& number);
/// Markup's escape(): for HTML, and only once.
Value escape(Sandbox& sandbox, const Value& value);

}  // namespace puna::jinja
