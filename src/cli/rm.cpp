#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "hub/catalog.h"

namespace puna::cli {

void rm(OptionTable& options) {
  // No variable names a model here, so that nothing is deleted that the command line does not show.
  std::vector<std::string> names;
  std::string file;
  options.add_argument("MODEL...", "org/repo for all of it, org/repo:TYPE for one type, or a URL", append(names));
  options.add("-hff --hf-file FILE", "a file of the repository, instead of a TYPE", store(file));
  add_log_options(options);
  if (!options.parse()) return;
  if (names.empty()) fail_usage("no model was given; `puna list` shows the names");

  for (const std::string& name : names) {
    const uint64_t bytes = remove_model(name, file);
    log::info("removed {}, which frees {}", name, format_bytes(bytes));
  }
}

}  // namespace puna::cli
