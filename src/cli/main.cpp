#include <algorithm>
#include <array>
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

struct Verb {
  std::string_view name;
  std::string_view summary;
  void (*function)(OptionTable&);
};

constexpr std::array verbs = {
    Verb{"run", "Chat with a model, or answer one prompt.", run},
    Verb{"serve", "Serve a model over the OpenAI, Anthropic and llama-server APIs.", serve},
    Verb{"embed", "Turn texts into vectors, or rank them against a query.", embed},
    Verb{"transcribe", "Write down the speech in audio or video files.", transcribe},
    Verb{"pull", "Download a model into the Hugging Face cache.", pull},
    Verb{"list", "List the downloaded models.", list},
    Verb{"rm", "Remove a downloaded model.", rm},
    Verb{"inspect", "Show a model's settings and tensors.", inspect},
    Verb{"tokenize", "Split text into a model's tokens.", tokenize},
    Verb{"convert", "Write a model or an adapter as GGUF, in one file or in shards.", convert},
    Verb{"quantize", "Write a smaller file of a model, of a type or of a size.", quantize},
    Verb{"imatrix", "Measure which weights matter on a text, for quantizing.", imatrix},
    Verb{"perplexity", "Score a model on a text, alone or against a base model.", perplexity},
    Verb{"bench", "Measure the speed of reading prompts and of generating.", bench},
};

std::string overview() {
  std::string text = "Usage: puna VERB [options]\n\nRuns language and speech models on this machine.\n\nVerbs:\n";
  for (const Verb& verb : verbs) text += fmt::format("  {:<12}{}\n", verb.name, verb.summary);
  return text +
         "\nA model is a GGUF file, a Hugging Face folder, or org/repo[:TYPE] to download. For example:\n"
         "  puna run HuggingFaceTB/SmolLM2-135M-Instruct\n"
         "\n`puna VERB --help` lists a verb's options, and `puna --version` gives the version.\n";
}

const Verb& find_verb(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Verb& verb : verbs) {
    if (verb.name == name) return verb;
    names.push_back(verb.name);
  }
  if (name.starts_with('-') || name.find_first_of("/.") != std::string_view::npos) {
    fail_usage("expected a verb before {}, as in `puna run MODEL`; see `puna --help`", quote(name));
  }
  const std::string suggestion = suggest(name, names);
  fail_usage("unknown verb {}{}", quote(name), suggestion.empty() ? "; see `puna --help`" : suggestion);
}

void dispatch(std::vector<std::string_view> arguments) {
  if (arguments.size() == 2 && arguments[0] == "help") arguments = {arguments[1], "--help"};
  if (arguments[0] == "help" || arguments[0] == "--help" || arguments[0] == "-h") {
    write_output(overview());
  } else if (arguments.size() <= 2 && arguments.back() == "--version") {
    write_output(fmt::format("puna {}\n", version()));
  } else {
    const Verb& verb = find_verb(arguments[0]);
    OptionTable options(fmt::format("puna {}", verb.name), verb.summary, std::span(arguments).subspan(1));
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

int main(int count, char** arguments) {
  using puna::cli::report;
  try {
    puna::turn_signals_into_errors();
    puna::open_standard_streams();
    if (count < 2) {
      fmt::print(stderr, "{}", puna::cli::overview());
      return 2;
    }
    puna::cli::dispatch({arguments + 1, arguments + count});
    return 0;
  } catch (const puna::UsageError& error) {
    return report(error.what(), 2);
  } catch (const std::bad_alloc&) {
    return report("out of memory", 1);
  } catch (const std::exception& error) {
    return report(error.what(), 1);
  }
}
