#pragma once

#include "jinja/sandbox.h"

namespace puna::jinja {

enum class Operator : uint8_t {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  concatenate,
  equal,
  not_equal,
  less,
  less_or_equal,
  greater,
  greater_or_equal,
  in,
  not_in,
};

/// Python's meaning, except that an integer past 64 bits is an error.
Value apply(Sandbox& sandbox, Operator operation, const Value& left, const Value& right);
Value negate(const Value& number);
bool equal(Sandbox& sandbox, const Value& left, const Value& right);
bool less(Sandbox& sandbox, const Value& left, const Value& right);
/// The list `items` in the order of the list `keys`, which is as long. Stable.
Value sort_by(Sandbox& sandbox, const Value& items, const Value& keys, bool descending);

}  // namespace puna::jinja
