#include "options/completion.h"

#include "base/error.h"
#include "base/terminal.h"
#include "cli/verbs.h"

namespace puna::cli {

void completion(OptionTable& options) {
  std::optional<size_t> shell;
  options.add_argument("bash|zsh|fish", "the shell that is to read the script",
                       [&shell](std::string_view name) { shell = parse_choice(name, {"bash", "zsh", "fish"}); });
  if (!options.parse()) return;
  if (!shell) fail_usage("no shell was given; name bash, zsh or fish");

  const std::vector<OptionTable> tables = declared_options();
  // The names of the links are left to llama.cpp, which may be installed too.
  write_output(*shell == 0   ? bash_completion(tables, {})
               : *shell == 1 ? zsh_completion(tables)
                             : fish_completion(tables));
}

}  // namespace puna::cli
