#include "cli/verbs.h"

#include <array>

#include <fmt/format.h>

namespace puna::cli {
namespace {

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
    Verb{"completion", "Print a script that completes these commands in a shell.", completion},
    Verb{"manual", "Write the man pages into a folder.", manual},
};

// cmake/install.cmake reads the names here.
constexpr std::array links = {
    VerbLink{"llama-cli", "run"},           VerbLink{"llama-completion", "run"},
    VerbLink{"llama-server", "serve"},      VerbLink{"llama-embedding", "embed"},
    VerbLink{"llama-tokenize", "tokenize"}, VerbLink{"llama-quantize", "quantize"},
    VerbLink{"llama-imatrix", "imatrix"},   VerbLink{"llama-perplexity", "perplexity"},
    VerbLink{"llama-bench", "bench"},       VerbLink{"whisper-cli", "transcribe"},
    VerbLink{"whisper-server", "serve"},
};

}  // namespace

OptionTable Verb::table(std::span<const std::string_view> arguments) const {
  return {fmt::format("puna {}", name), summary, arguments};
}

std::span<const Verb> all_verbs() { return verbs; }

std::span<const VerbLink> verb_links() { return links; }

std::vector<OptionTable> declared_options() {
  std::vector<OptionTable> tables;
  for (const Verb& verb : verbs) {
    OptionTable& table = tables.emplace_back(verb.table({}));
    table.only_declare();
    verb.function(table);
  }
  return tables;
}

}  // namespace puna::cli
