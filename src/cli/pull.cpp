#include "base/terminal.h"
#include "cli/projector_options.h"
#include "cli/verbs.h"

namespace puna::cli {

void pull(OptionTable& options) {
  ModelReference model{.hub = {.refresh = true}};
  add_model_options(options, model);
  ProjectorReference projector;
  add_projector_switch(options, projector);
  add_log_options(options);
  if (!options.parse()) return;
  const std::filesystem::path path = model.resolve();
  projector.resolve(model, path);
  write_output(path.string() + "\n");
}

}  // namespace puna::cli
