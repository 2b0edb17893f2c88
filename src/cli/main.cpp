#include <algorithm>
#include <filesystem>
#include <new>
#include <vector>

#include "base/error.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "base/version.h"
#include "cli/verbs.h"

namespace puna::cli {
namespace {

std::string overview() {
  std::string text = "Usage: puna VERB [options]\n\nRuns language and speech models on this machine.\n\nVerbs:\n";
  for (const Verb& verb : all_verbs()) text += fmt::format("  {:<12}{}\n", verb.name, verb.summary);
  return text +
         "\nA model is a GGUF file, a Hugging Face folder, or org/repo[:TYPE] to download. For example:\n"
         "  puna run HuggingFaceTB/SmolLM2-135M-Instruct\n"
         "\n`puna VERB --help` lists a verb's options, and `puna --version` gives the version.\n";
}

const Verb& find_verb(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Verb& verb : all_verbs()) {
    if (verb.name == name) return verb;
    names.push_back(verb.name);
  }
  if (name.starts_with('-') || name.find_first_of("/.") != std::string_view::npos) {
    fail_usage("expected a verb before {}, as in `puna run MODEL`; see `puna --help`", quote(name));
  }
  const std::string suggestion = suggest(name, names);
  fail_usage("unknown verb {}{}", quote(name), suggestion.empty() ? "; see `puna --help`" : suggestion);
}

/// The arguments after the program's name, or with the verb in its place if it is that of a link.
std::vector<std::string_view> verb_and_arguments(std::span<char*> command_line) {
  if (command_line.empty()) return {};
  std::vector<std::string_view> arguments(command_line.begin() + 1, command_line.end());
  const std::string program = std::filesystem::path(command_line[0]).filename().string();
  for (const VerbLink& link : verb_links()) {
    if (link.name == program) arguments.insert(arguments.begin(), link.verb);
  }
  return arguments;
}

void dispatch(std::vector<std::string_view> arguments) {
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  if (arguments[0] == "help" || arguments[0] == "--help" || arguments[0] == "-h") {
    write_output(overview());
  } else if (arguments.size() <= 2 && arguments.back() == "--version") {
    write_output(fmt::format("puna {}\n", version()));
  } else if (arguments.size() <= 2 && arguments.back() == "--completion-bash") {
    write_output(bash_completion(declared_options(), verb_links()));
  } else {
    const Verb& verb = find_verb(arguments[0]);
    OptionTable options = verb.table(std::span(arguments).subspan(1));
    verb.function(options);
    write_output("");  // a full disk shows only when the last bytes are flushed
  }
}

int report(std::string_view message, int status) {
  // A reader that has seen enough, such as `head`, needs no complaint.
  if (status == 1 && output_is_closed()) return status;
  std::string line = without_controls(message);
  std::ranges::replace(line, '\n', ' ');
  log::set_level(log::Level::error);  // the reason for a failure is no log to be turned off
  log::write(log::Level::error, line);
  return status;
}

}  // namespace
}  // namespace puna::cli

int main(int count, char** command_line) {
  using puna::cli::report;
  try {
    puna::turn_signals_into_errors();
    puna::open_standard_streams();
    const auto arguments = puna::cli::verb_and_arguments({command_line, command_line + count});
    if (arguments.empty()) {
      fmt::print(stderr, "{}", puna::cli::overview());
      return 2;
    }
    puna::cli::dispatch(arguments);
    return 0;
  } catch (const puna::UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
