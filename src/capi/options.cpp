#include "capi/options.h"

#include "capi/arguments.h"
#include "capi/errors.h"

struct puna_options {
  std::vector<std::pair<std::string, std::string>> values;
};

namespace puna::capi {

void Options::read(const puna_options* given, std::initializer_list<std::string_view> foreign) {
  if (given == nullptr) return;
  for (const auto& [name, value] : given->values) {
    const std::string_view flag = flag_for_key(name);
    if (flag.empty()) fail_on_unknown(name);
    set(flag, value);
    for (const std::string_view other : foreign) {
      if (is_settled(other)) fail_usage("{} is no option for {}", quote(name), purpose_);
    }
  }
  report_accepted();
}

void Options::fail_on_unknown(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Option& option : options()) {
    for (const std::string_view flag : option.spellings()) {
      if (flag.starts_with("--")) names.push_back(flag.substr(2));
    }
  }
  fail_usage("{} is no option for {}{}", quote(name), purpose_, suggest(name, names));
}

}  // namespace puna::capi

using namespace puna::capi;

puna_error* puna_options_new(puna_options** options) {
  return guard([&] {
    puna_options*& made = result(options, "options");
    made = new puna_options;
  });
}

puna_error* puna_options_add(puna_options* options, const char* name, const char* value) {
  return guard(
      [&] { required(options, "options").values.emplace_back(terminated(name, "name"), terminated(value, "value")); });
}

void puna_options_free(puna_options* options) { delete options; }
