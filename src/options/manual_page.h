#pragma once

#include <span>
#include <string>

#include "options/completion.h"
#include "options/option_table.h"

// Pages of the manual's section 1, in roff.
namespace puna {

/// puna(1)
std::string program_page(std::span<const OptionTable> verbs, std::span<const VerbLink> links);
/// Such as puna-run(1).
std::string verb_page(const OptionTable& verb);

}  // namespace puna
