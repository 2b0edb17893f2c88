#include "jinja/access.h"

#include <algorithm>

#include "base/error.h"
#include "jinja/builtins.h"
#include "jinja/text.h"

namespace puna::jinja {
namespace {

Value missing(const Value& key) { return key.is_string() ? key.as_kind(Kind::undefined) : Value(); }

Value method(Sandbox& sandbox, const Value& value, const Value& name) {
  const Function function = name.is_string() ? find_method(value, name.text()) : nullptr;
  return function == nullptr ? missing(name) : bind(sandbox, function, value);
}

Value entry(Sandbox& sandbox, const Value& value, const Value& key) {
  const bool has_entries = value.is(Kind::dict) || value.is(Kind::name_space);
  const Value* found = has_entries && !key.is(Kind::list) && !key.is(Kind::dict) ? sandbox.find(value, key) : nullptr;
  return found == nullptr ? missing(key) : *found;
}

std::optional<size_t> position_of(int64_t index, size_t size) {
  if (index < 0) index += static_cast<int64_t>(size);
  if (index < 0 || static_cast<size_t>(index) >= size) return std::nullopt;
  return static_cast<size_t>(index);
}

/// The positions that a slice takes.
struct Stride {
  int64_t first = 0;
  int64_t step = 1;
  size_t count = 0;

  size_t operator[](size_t index) const { return static_cast<size_t>(first + static_cast<int64_t>(index) * step); }
};

Stride resolve_slice(size_t length, const Value& start, const Value& stop, const Value& step_value) {
  const auto size = static_cast<int64_t>(length);
  const int64_t step = step_value.is_given() ? std::clamp(step_value.to_integer(), -size - 1, size + 1) : 1;
  if (step == 0) fail("the step of a slice is zero");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = size + lowest;
  const auto bound = [&](const Value& value, int64_t fallback) {
    if (value.is(Kind::none)) return fallback;
    const int64_t index = value.to_integer();
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  const int64_t first = bound(start, step > 0 ? lowest : highest);
  const int64_t last = bound(stop, step > 0 ? highest : lowest);
  const int64_t count = (last - first + step + (step > 0 ? -1 : 1)) / step;
  return {.first = first, .step = step, .count = static_cast<size_t>(std::max<int64_t>(count, 0))};
}

}  // namespace

Value attribute(Sandbox& sandbox, const Value& value, const Value& name) {
  value.require_defined();
  const Value found = method(sandbox, value, name);
  return found.is_defined() ? found : entry(sandbox, value, name);
}

Value item(Sandbox& sandbox, const Value& value, const Value& key) {
  value.require_defined();
  if (key.is_integral() && value.is_array()) {
    const auto position = position_of(key.to_integer(), value.items().size());
    return position ? value.items()[*position] : Value();
  }
  if (key.is_integral() && value.is_string()) {
    const auto starts = character_starts(sandbox, value.text());
    const auto position = position_of(key.to_integer(), starts.size() - 1);
    return position ? substring(sandbox, value, {starts[*position], starts[*position + 1]}) : Value();
  }
  const Value found = entry(sandbox, value, key);
  return found.is_defined() ? found : method(sandbox, value, key);
}

Value slice(Sandbox& sandbox, const Value& value, const Value& start, const Value& stop, const Value& step) {
  if (value.is_array()) {
    const Stride stride = resolve_slice(value.items().size(), start, stop, step);
    std::vector<Value> items(stride.count);
    for (size_t index = 0; index < stride.count; ++index) items[index] = value.items()[stride[index]];
    return sandbox.list(std::move(items), value.kind());
  }
  if (!value.is_string()) value.fail_expecting("a string or a list to slice");
  const auto starts = character_starts(sandbox, value.text());
  const Stride stride = resolve_slice(starts.size() - 1, start, stop, step);
  if (stride.step == 1) return substring(sandbox, value, {starts[stride[0]], starts[stride[stride.count]]});
  TextBuilder out(sandbox);
  for (size_t index = 0; index < stride.count; ++index) {
    out.add(value.marked(), {starts[stride[index]], starts[stride[index] + 1]});
  }
  return out.finish();
}

Value elements(Sandbox& sandbox, const Value& value) {
  if (value.is(Kind::generator)) return sandbox.list(std::exchange(value.as<List>().items, {}));
  if (value.has_items()) return value;
  Value result = sandbox.list();
  if (value.is(Kind::dict)) {
    for (const auto& entry : value.as<Dict>().entries) sandbox.push(result, entry.first);
  } else if (value.is_string()) {
    const auto starts = character_starts(sandbox, value.text());
    sandbox.check_items(starts.size() - 1);
    for (size_t index = 0; index + 1 < starts.size(); ++index) {
      sandbox.push(result, substring(sandbox, value, {starts[index], starts[index + 1]}));
    }
  } else if (value.is_defined()) {
    value.fail_expecting("a list, a dict or a string to loop over");
  }
  return result;
}

Value entries(Sandbox& sandbox, const Value& dict, Kind kind) {
  if (!dict.is(Kind::dict)) dict.fail_expecting("a dict");
  Value result = sandbox.list({}, kind);
  for (const auto& [key, value] : dict.as<Dict>().entries) {
    sandbox.push(result, sandbox.list({key, value}, Kind::tuple));
  }
  return result;
}

size_t length(Sandbox& sandbox, const Value& value) {
  if (value.is_string()) {
    sandbox.scan(value.text());
    return count_characters(value.text());
  }
  if (value.has_items()) return value.items().size();
  if (value.is(Kind::dict)) return value.as<Dict>().entries.size();
  if (value.is_defined()) value.fail_expecting("a value with a length");
  return 0;
}

}  // namespace puna::jinja
