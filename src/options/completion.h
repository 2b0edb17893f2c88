#pragma once

#include <span>
#include <string>

#include "options/option_table.h"

// Scripts that complete the verbs of `puna`, their options, and the names that `puna list` prints.
namespace puna {

/// A program's name under which `puna` acts as one verb.
struct VerbLink {
  std::string_view name;
  std::string_view verb;
};

std::string bash_completion(std::span<const OptionTable> verbs, std::span<const VerbLink> links);
std::string zsh_completion(std::span<const OptionTable> verbs);
std::string fish_completion(std::span<const OptionTable> verbs);

}  // namespace puna
