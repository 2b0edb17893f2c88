#pragma once

#include <filesystem>
#include <string>

#include "hub/resolve.h"
#include "options/option_table.h"

// Groups of options that several verbs take.
namespace puna::cli {

/// A model as the user named it. At most one of the three names is set.
struct ModelReference {
  std::string name;  // a path or org/repo[:TYPE]
  std::string repository;
  std::string url;
  HubOptions hub;

  bool is_named() const { return !name.empty() || !repository.empty() || !url.empty(); }
  /// Whichever name is set. Fails with a UsageError when none is.
  const std::string& given() const;
  /// The local file or folder, downloaded if need be.
  std::filesystem::path resolve() const;
};

/// The first argument or -m, -hf, -mu, and the hub options.
void add_model_options(OptionTable& options, ModelReference& model);
/// -hff, -hft and --offline.
void add_hub_options(OptionTable& options, HubOptions& hub);
/// -v, -lv, --log-file and --log-disable, which take effect as they are read. It starts a section, so it comes last.
void add_log_options(OptionTable& options);

}  // namespace puna::cli
