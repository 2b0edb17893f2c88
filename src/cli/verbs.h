#pragma once

#include "options/option_table.h"

// A verb adds its options to the table, returns if `options.parse()` is false, and does its work. It writes results
// with write_output or fmt::print, and fails by throwing.
namespace puna::cli {

[[gnu::weak]] void run(OptionTable& options);
[[gnu::weak]] void pull(OptionTable& options);
[[gnu::weak]] void list(OptionTable& options);
[[gnu::weak]] void rm(OptionTable& options);
[[gnu::weak]] void inspect(OptionTable& options);
[[gnu::weak]] void tokenize(OptionTable& options);
[[gnu::weak]] void convert(OptionTable& options);
[[gnu::weak]] void bench(OptionTable& options);

}  // namespace puna::cli
