#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/operators.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

/// Follows a path such as "function.name" or "0". No path gives the value itself.
Value follow(Sandbox& sandbox, Value value, const Value& path) {
  if (!path.is_given()) return value;
  if (!path.is_string()) return item(sandbox, value, path);
  const std::string_view text = path.text();
  sandbox.scan(text);
  for (size_t begin = 0; begin <= text.size();) {
    const size_t end = std::min(text.find('.', begin), text.size());
    uint32_t index = 0;
    const bool is_index =
        end > begin && std::from_chars(&text[begin], text.data() + end, index).ptr == text.data() + end;
    value = item(sandbox, value, is_index ? Value::integer(index) : substring(sandbox, path, {begin, end}));
    begin = end + 1;
  }
  return value;
}

/// What each of `members` is compared by.
Value keys_of(Sandbox& sandbox, const Value& members, const Value& path, bool keep_case = true) {
  Value keys = sandbox.list();
  for (const Value& member : members.items()) {
    const Value key = follow(sandbox, member, path);
    sandbox.push(keys, key.is_string() && !keep_case ? change_case(sandbox, key, Case::lower) : key);
  }
  return keys;
}

Value members_of(const Call& call) { return elements(call.sandbox, call.self); }

/// map, select and their kin take anything false for an empty sequence.
Value members_if_true(const Call& call) { return call.self.is_true() ? members_of(call) : call.sandbox.list(); }

/// Calls the filter or test that the argument at `index` names, with the arguments that follow it.
Value call_named(const Call& call, size_t index, Function (*find)(std::string_view), const Value& member) {
  const Sandbox::Level level(call.sandbox);
  const Value name = call.required(index, "name");
  const Function function = find(name.text());
  if (function == nullptr) fail("there is no filter or test called {}", quote(name.text()));
  const auto rest = std::span(call.positional).subspan(std::min(index + 1, call.positional.size()));
  call.sandbox.step(2 + rest.size() + call.named.size());
  return function({call.sandbox, member, {rest.begin(), rest.end()}, call.named});
}

Value map(const Call& call) {
  const Value members = members_if_true(call);
  Value result = call.sandbox.list({}, Kind::generator);
  for (const Value& member : members.items()) {
    if (call.positional.empty()) {
      const Value found = follow(call.sandbox, member, call.required(0, "attribute"));
      call.sandbox.push(result, found.is_defined() ? found : call.argument(0, "default", found));
    } else {
      call.sandbox.push(result, call_named(call, 0, find_filter, member));
    }
  }
  return result;
}

template <bool wanted, bool by_attribute>
Value choose(const Call& call) {
  const size_t test_index = by_attribute ? 1 : 0;
  const Value members = members_if_true(call);
  Value result = call.sandbox.list({}, Kind::generator);
  for (const Value& member : members.items()) {
    call.sandbox.step();
    Value verdict = by_attribute ? follow(call.sandbox, member, call.required(0, "attribute")) : member;
    if (call.positional.size() > test_index) verdict = call_named(call, test_index, find_test, verdict);
    if (verdict.is_true() == wanted) call.sandbox.push(result, member);
  }
  return result;
}

template <bool last>
Value end_member(const Call& call) {
  const Value members = call.self.has_items() || call.self.is_string() ? call.self : members_of(call);
  return item(call.sandbox, members.has_items() ? members.as_kind(Kind::list) : members, Value::integer(last ? -1 : 0));
}

Value join(const Call& call) {
  const Value pieces = keys_of(call.sandbox, members_of(call), call.argument(1, "attribute"));
  const Value separator = call.argument(0, "d");
  TextBuilder out(call.sandbox);
  for (const Value& piece : pieces.items()) {
    if (&piece != pieces.items().data()) print(out, separator);
    print(out, piece);
  }
  return out.finish();
}

Value reverse(const Call& call) {
  const Value members = call.self.is_string() ? call.self : members_of(call).as_kind(Kind::list);
  const Value reversed = slice(call.sandbox, members, Value::none(), Value::none(), Value::integer(-1));
  if (call.self.is_string() || call.self.is(Kind::generator)) return reversed;
  return reversed.as_kind(Kind::generator);
}

Value sort(const Call& call) {
  const Value members = members_of(call);
  const Value keys = keys_of(call.sandbox, members, call.argument(2, "attribute"), call.flag(1, "case_sensitive"));
  return sort_by(call.sandbox, members, keys, call.flag(0, "reverse"));
}

Value sort_dict(const Call& call) {
  const Value pairs = entries(call.sandbox, call.self, Kind::list);
  const Value by = call.argument(1, "by");
  const Value side = Value::integer(by.is_given() && by.text() == "value" ? 1 : 0);
  const Value keys = keys_of(call.sandbox, pairs, side, call.flag(0, "case_sensitive"));
  return sort_by(call.sandbox, pairs, keys, call.flag(2, "reverse"));
}

Value unique(const Call& call) {
  const Value members = members_of(call);
  const Value keys = keys_of(call.sandbox, members, call.argument(1, "attribute"), call.flag(0, "case_sensitive"));
  const Value seen = call.sandbox.dict();
  Value result = call.sandbox.list({}, Kind::generator);
  for (size_t index = 0; index < keys.items().size(); ++index) {
    if (call.sandbox.find(seen, keys.items()[index]) != nullptr) continue;
    call.sandbox.set(seen, keys.items()[index], {});
    call.sandbox.push(result, members.items()[index]);
  }
  return result;
}

template <bool largest>
Value extreme(const Call& call) {
  const Value members = members_of(call);
  const Value keys = keys_of(call.sandbox, members, call.argument(1, "attribute"), call.flag(0, "case_sensitive"));
  const auto best = std::ranges::min_element(keys.items(), [&](const Value& left, const Value& right) {
    return less(call.sandbox, largest ? right : left, largest ? left : right);
  });
  return item(call.sandbox, members.as_kind(Kind::list), Value::integer(best - keys.items().begin()));
}

Value sum(const Call& call) {
  const Value terms = keys_of(call.sandbox, members_of(call), call.argument(0, "attribute"));
  Value total = call.argument(1, "start", Value::integer(0));
  for (const Value& term : terms.items()) total = apply(call.sandbox, Operator::add, total, term);
  return total;
}

Value items(const Call& call) {
  return entries(call.sandbox, call.self.is_defined() ? call.self : call.sandbox.dict(), Kind::generator);
}

Value count(const Call& call) { return Value::count(length(call.sandbox, call.self)); }

constexpr auto table = std::to_array<NamedFunction>({
    {"count", count},
    {"dictsort", sort_dict},
    {"first", end_member<false>},
    {"items", items},
    {"join", join},
    {"last", end_member<true>},
    {"length", count},
    {"list", [](const Call& call) { return call.sandbox.list(members_of(call).items()); }},
    {"map", map},
    {"max", extreme<true>},
    {"min", extreme<false>},
    {"reject", choose<false, false>},
    {"rejectattr", choose<false, true>},
    {"reverse", reverse},
    {"select", choose<true, false>},
    {"selectattr", choose<true, true>},
    {"sort", sort},
    {"sum", sum},
    {"unique", unique},
});

}  // namespace

FunctionTable sequence_filters() { return table; }

}  // namespace puna::jinja
