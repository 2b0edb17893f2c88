// transformers refuses the methods that change a list or a dict, but templates in GGUF files use them.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"

namespace puna::jinja {
namespace {

auto equals_argument(const Call& call) {
  return [&call, wanted = call.required(0, "value")](const Value& item) { return equal(call.sandbox, item, wanted); };
}

Value count(const Call& call) {
  return Value::integer(std::ranges::count_if(call.self.items(), equals_argument(call)));
}

Value position(const Call& call) {
  const auto found = std::ranges::find_if(call.self.items(), equals_argument(call));
  if (found == call.self.items().end()) fail("the list does not hold the value");
  return Value::integer(found - call.self.items().begin());
}

Value append(const Call& call) {
  call.sandbox.push(call.self, call.required(0, "object"));
  return Value::none();
}

Value extend(const Call& call) {
  // A copy, since a list may be extended with itself.
  const std::vector<Value> added = elements(call.sandbox, call.required(0, "iterable")).items();
  for (const Value& item : added) call.sandbox.push(call.self, item);
  return Value::none();
}

Value pop_item(const Call& call) {
  std::vector<Value>& items = call.self.as<List>().items;
  const int64_t given = call.integer(0, "index", -1);
  const int64_t index = given < 0 ? given + std::ssize(items) : given;
  if (index < 0 || index >= std::ssize(items)) fail("cannot pop item {} from a list of {}", given, items.size());
  call.sandbox.step(static_cast<uint64_t>(std::ssize(items) - index) / 4);
  Value removed = items[static_cast<size_t>(index)];
  items.erase(items.begin() + index);
  return removed;
}

Value get(const Call& call) {
  const Value* found = call.sandbox.find(call.self, call.required(0, "key"));
  return found != nullptr ? *found : call.argument(1, "default", Value::none());
}

Value values(const Call& call) {
  Value result = call.sandbox.list({}, Kind::view);
  for (const auto& entry : call.self.as<Dict>().entries) call.sandbox.push(result, entry.second);
  return result;
}

Value copy_dict(const Call& call) {
  Value result = call.sandbox.dict();
  for (const auto& [key, value] : call.self.as<Dict>().entries) call.sandbox.set(result, key, value);
  return result;
}

Value pop_entry(const Call& call) {
  Value removed = get(call);
  call.sandbox.erase(call.self, call.required(0, "key"));
  return removed;
}

Value update(const Call& call) {
  update_dict(call, call.self);
  return Value::none();
}

constexpr auto array_table = std::to_array<NamedFunction>({{"count", count}, {"index", position}});

constexpr auto list_table = std::to_array<NamedFunction>({
    {"append", append},
    {"copy", [](const Call& call) { return call.sandbox.list(call.self.items()); }},
    {"extend", extend},
    {"pop", pop_item},
});

constexpr auto dict_table = std::to_array<NamedFunction>({
    {"copy", copy_dict},
    {"get", get},
    {"items", [](const Call& call) { return entries(call.sandbox, call.self, Kind::view); }},
    {"keys", [](const Call& call) { return elements(call.sandbox, call.self).as_kind(Kind::view); }},
    {"pop", pop_entry},
    {"update", update},
    {"values", values},
});

}  // namespace

FunctionTable array_methods() { return array_table; }
FunctionTable list_methods() { return list_table; }
FunctionTable dict_methods() { return dict_table; }

}  // namespace puna::jinja
