#include "base/terminal.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"

namespace puna::cli {

void pull(OptionTable& options) {
  ModelReference model{.hub = {.refresh = true}};
  add_model_options(options, model);
  add_log_options(options);
  if (!options.parse()) return;
  write_output(model.resolve().string() + "\n");
}

}  // namespace puna::cli
