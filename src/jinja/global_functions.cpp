#include <array>
#include <ctime>

#include "base/error.h"
#include "jinja/builtins.h"
#include "jinja/print.h"

namespace puna::jinja {
namespace {

template <Kind kind>
Value make_dict(const Call& call) {
  const Value dict = call.sandbox.dict();
  update_dict(call, dict);
  return dict.as_kind(kind);
}

Value range(const Call& call) {
  const bool has_start = call.positional.size() > 1;
  const int64_t stop = call.required(has_start ? 1 : 0, "stop").to_integer();
  const int64_t step = call.integer(2, "step", 1);
  if (step == 0) fail("the step of a range is zero");
  std::vector<Value> numbers;
  for (int64_t number = has_start ? call.positional[0].to_integer() : 0; step > 0 ? number < stop : number > stop;) {
    if (numbers.size() == max_range) fail("a range has more than {} numbers", max_range);
    numbers.push_back(Value::integer(number));
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return call.sandbox.list(std::move(numbers));
}

Value raise_exception(const Call& call) {
  constexpr size_t longest = 500;
  fail("the template refuses: {:?}", to_string(call.sandbox, call.required(0, "message")).text().substr(0, longest));
}

Value format_now(const Call& call) {
  const Value format = call.required(0, "format");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::string text(1024, '\0');
  call.sandbox.scan(text);
  text.resize(std::strftime(text.data(), text.size(), format.marked().text.c_str(), &local));
  if (text.empty() && format.is_true()) fail("cannot write the time as {}", quote(format.text()));
  return call.sandbox.string(format.marked().literal.empty() ? MarkedText{.text = text} : all_literal(text));
}

constexpr auto table = std::to_array<NamedFunction>({
    {"dict", make_dict<Kind::dict>},
    {"namespace", make_dict<Kind::name_space>},
    {"raise_exception", raise_exception},
    {"range", range},
    {"strftime_now", format_now},
});

}  // namespace

FunctionTable global_functions() { return table; }

}  // namespace puna::jinja
