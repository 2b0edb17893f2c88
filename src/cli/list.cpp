#include <algorithm>

#include "base/log.h"
#include "base/terminal.h"
#include "base/units.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "hub/catalog.h"

namespace puna::cli {

void list(OptionTable& options) {
  bool with_paths = false;
  options.add("--paths", "also show where each model is", store(with_paths));
  add_log_options(options);
  if (!options.parse()) return;

  const std::vector<DownloadedModel> models = downloaded_models();
  if (models.empty()) log::info("no model is downloaded; `puna pull org/repo` fetches one");
  size_t width = 0;
  for (const DownloadedModel& model : models) width = std::max(width, model.name.size());
  for (const DownloadedModel& model : models) {
    std::string line = fmt::format("{:<{}}  {:>10}", model.name, width, format_bytes(model.bytes));
    if (model.path.empty()) {
      line += "  unfinished";
    } else if (with_paths) {
      line += "  " + model.path.string();
    }
    write_output(without_controls(line) + "\n");
  }
}

}  // namespace puna::cli
