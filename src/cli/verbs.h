#pragma once

#include "options/option_table.h"

// A verb adds its options to the table, returns if `options.parse()` is false, and does its work. It writes results
// with write_output or fmt::print, and fails by throwing.
namespace puna::cli {

void run(OptionTable& options);
void serve(OptionTable& options);
void embed(OptionTable& options);
void transcribe(OptionTable& options);
void pull(OptionTable& options);
void list(OptionTable& options);
void rm(OptionTable& options);
void inspect(OptionTable& options);
void tokenize(OptionTable& options);
void convert(OptionTable& options);
void quantize(OptionTable& options);
void imatrix(OptionTable& options);
void perplexity(OptionTable& options);
void bench(OptionTable& options);

}  // namespace puna::cli
