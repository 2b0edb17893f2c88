#include "jinja/builtins.h"

#include <algorithm>

#include "base/error.h"
#include "jinja/access.h"

namespace puna::jinja {
namespace {

const Value* find_argument(const Call& call, size_t index, std::string_view name) {
  if (index < call.positional.size()) return &call.positional[index];
  const auto found = std::ranges::find(call.named, name, [](const auto& entry) { return entry.first.text(); });
  return found == call.named.end() ? nullptr : &found->second;
}

}  // namespace

Value Call::argument(size_t index, std::string_view name, const Value& fallback) const {
  const Value* found = find_argument(*this, index, name);
  return found == nullptr ? fallback : *found;
}

Value Call::required(size_t index, std::string_view name) const {
  const Value* found = find_argument(*this, index, name);
  if (found == nullptr) fail("the argument {} is missing", quote(name));
  return *found;
}

int64_t Call::integer(size_t index, std::string_view name, int64_t fallback) const {
  const Value value = argument(index, name);
  return value.is_given() ? value.to_integer() : fallback;
}

Value Call::named_dict() const {
  Value dict = sandbox.dict();
  for (const auto& [name, value] : named) sandbox.set(dict, name, value);
  return dict;
}

Function find_function(FunctionTable table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedFunction::name);
  return found == table.end() ? nullptr : found->function;
}

Function find_filter(std::string_view name) {
  const Function function = find_function(value_filters(), name);
  return function != nullptr ? function : find_function(sequence_filters(), name);
}

Function find_method(const Value& self, std::string_view name) {
  if (self.is_string()) return find_function(string_methods(), name);
  if (self.is(Kind::dict)) return find_function(dict_methods(), name);
  if (!self.is_array()) return nullptr;
  const Function function = find_function(array_methods(), name);
  return function == nullptr && self.is(Kind::list) ? find_function(list_methods(), name) : function;
}

Value bind(Sandbox& sandbox, Function function, const Value& self) {
  auto builtin = sandbox.make<Builtin>();
  builtin->function = function;
  builtin->self = self;
  return {Kind::builtin, std::move(builtin)};
}

void update_dict(const Call& call, const Value& dict) {
  Sandbox& sandbox = call.sandbox;
  for (const Value& source : call.positional) {
    const Value pairs = source.is(Kind::dict) ? entries(sandbox, source, Kind::list) : elements(sandbox, source);
    for (const Value& pair : pairs.items()) {
      if (!pair.is_array() || pair.items().size() != 2) pair.fail_expecting("a key and a value");
      sandbox.set(dict, pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto& [name, value] : call.named) sandbox.set(dict, name, value);
}

}  // namespace puna::jinja
