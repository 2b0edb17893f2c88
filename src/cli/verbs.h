#pragma once

#include "options/completion.h"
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
void completion(OptionTable& options);
void manual(OptionTable& options);

struct Verb {
  std::string_view name;
  std::string_view summary;
  void (*function)(OptionTable&);

  /// Still without options.
  OptionTable table(std::span<const std::string_view> arguments) const;
};

std::span<const Verb> all_verbs();
/// The programs of llama.cpp and whisper.cpp that puna stands in for.
std::span<const VerbLink> verb_links();
/// The table of each verb, only to be described: its setters must not be called.
std::vector<OptionTable> declared_options();

}  // namespace puna::cli
