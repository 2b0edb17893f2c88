#pragma once

#include <span>

#include "jinja/sandbox.h"

namespace puna::jinja {

/// One call of a filter, a test, a method, a global function or a macro.
struct Call {
  /// The argument at `index` or called `name`; `fallback` when there is neither.
  Value argument(size_t index, std::string_view name, const Value& fallback = {}) const;
  /// The same, but fails when there is neither.
  Value required(size_t index, std::string_view name) const;
  int64_t integer(size_t index, std::string_view name, int64_t fallback) const;
  bool flag(size_t index, std::string_view name) const { return argument(index, name).is_true(); }
  /// The arguments that have names, as a dict.
  Value named_dict() const;

  Sandbox& sandbox;
  Value self;  // what is filtered or tested, or whose method this is
  std::vector<Value> positional;
  std::vector<std::pair<Value, Value>> named;
};

using Function = Value (*)(const Call&);

struct NamedFunction {
  std::string_view name;
  Function function;
};
using FunctionTable = std::span<const NamedFunction>;

FunctionTable value_filters();
FunctionTable sequence_filters();
FunctionTable string_methods();
FunctionTable array_methods();
FunctionTable list_methods();
FunctionTable dict_methods();
FunctionTable global_functions();

/// Each gives null for an unknown name.
Function find_function(FunctionTable table, std::string_view name);
Function find_filter(std::string_view name);
Function find_test(std::string_view name);
Function find_method(const Value& self, std::string_view name);

struct Builtin : Object {
  void release() override { self = {}; }

  Function function = nullptr;
  Value self;
};

/// A function as a value.
Value bind(Sandbox& sandbox, Function function, const Value& self);

/// Adds a call's arguments to `dict`, as Python's dict() and dict.update() take them.
void update_dict(const Call& call, const Value& dict);

}  // namespace puna::jinja
