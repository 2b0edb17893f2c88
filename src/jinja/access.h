#pragma once

#include "jinja/sandbox.h"

/// Reaching into values. What is absent is undefined; reaching into an undefined value fails.
namespace puna::jinja {

/// `value.name`: a method before an entry.
Value attribute(Sandbox& sandbox, const Value& value, const Value& name);
/// `value[key]`: an entry before a method.
Value item(Sandbox& sandbox, const Value& value, const Value& key);
/// `value[start:stop:step]`, where a bound may be none.
Value slice(Sandbox& sandbox, const Value& value, const Value& start, const Value& stop, const Value& step);

/// What a loop over `value` meets, as a value with items(). It may be `value` itself.
Value elements(Sandbox& sandbox, const Value& value);
/// The (key, value) tuples of a dict.
Value entries(Sandbox& sandbox, const Value& dict, Kind kind);
size_t length(Sandbox& sandbox, const Value& value);

}  // namespace puna::jinja
