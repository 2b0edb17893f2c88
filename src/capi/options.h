#pragma once

#include <puna.h>

#include "options/option_table.h"

namespace puna::capi {

/// The options that one function takes, which the program's own groups of flags can be added to.
class Options : public OptionTable {
 public:
  /// `purpose` is "loading a model".
  explicit Options(std::string_view purpose) : OptionTable("libpuna", "", {}), purpose_(purpose) {}

  /// `given` may be null. `foreign` are flags of those groups that would do nothing here.
  void read(const puna_options* given, std::initializer_list<std::string_view> foreign = {});

 private:
  [[noreturn]] void fail_on_unknown(std::string_view name) const;

  std::string_view purpose_;
};

}  // namespace puna::capi
