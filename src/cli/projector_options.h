#pragma once

#include "cli/shared_options.h"
#include "runtime/sight.h"

namespace puna::cli {

/// A projector as the user named it, or left it to be found.
struct ProjectorReference {
  std::string url;
  bool is_sought = true;
  ProjectorOptions options;

  /// The options with the projector's path. A folder has its own, and a repository's is downloaded if need be.
  ProjectorOptions resolve(const ModelReference& model, const std::filesystem::path& model_path) const;
};

/// Only whether it is sought.
void add_projector_switch(OptionTable& options, ProjectorReference& projector);
/// All of them, in a section of their own.
void add_projector_options(OptionTable& options, ProjectorReference& projector);
/// For a verb that takes only text.
void accept_projector_options(OptionTable& options);

}  // namespace puna::cli
