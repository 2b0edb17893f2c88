#include "base/error.h"
#include "base/folders.h"
#include "cli/verbs.h"
#include "options/manual_page.h"

namespace puna::cli {

void manual(OptionTable& options) {
  std::filesystem::path folder;
  options.add_argument("FOLDER", "where to write puna.1, puna-run.1 and the others", store(folder));
  if (!options.parse()) return;
  if (folder.empty()) fail_usage("no folder was given; name one such as ~/.local/share/man/man1");

  const std::vector<OptionTable> tables = declared_options();
  write_text_file(folder / "puna.1", program_page(tables, verb_links()));
  for (const OptionTable& table : tables)
    write_text_file(folder / fmt::format("puna-{}.1", table.verb()), verb_page(table));
}

}  // namespace puna::cli
