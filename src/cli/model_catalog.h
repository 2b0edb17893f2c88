#pragma once

#include "cli/served_options.h"
#include "hub/model_folder.h"
#include "options/presets.h"

namespace puna::cli {

struct RouterOptions {
  std::filesystem::path folder;
  std::string presets;  // a file
  size_t most_models = 4;
  std::optional<size_t> bytes;
};

/// The models of the cache, of a folder and of presets, each with its options: the command line's, or else those of
/// its section, or else those of [*].
class ModelCatalog {
 public:
  /// The table, which has parsed the command line into `base`, outlives it. Fails on a fault in the presets.
  ModelCatalog(const OptionTable& command_line, ServedOptions base, RouterOptions router);

  /// If the presets are at fault, it fails and keeps the earlier ones.
  std::vector<server::ModelSource> find(bool rereads_presets);
  /// That any of the models asks for.
  size_t most_threads() const;

 private:
  struct Preset {
    std::string name;
    ServedOptions options;
    std::vector<std::string> arguments;
    std::optional<bool> loads_at_start;
  };

  struct Found {
    FolderModel model;
    bool is_cached = false;
  };

  void read_presets();
  Preset make_preset(const PresetSection& section, const PresetSection& common) const;
  void apply(const PresetSection& section, OptionTable& table, Preset& preset) const;
  std::vector<Found> look_at_folders() const;
  static server::ModelSource make_source(Preset preset, const Found* found);

  const OptionTable& command_line_;
  ServedOptions base_;
  RouterOptions router_;
  std::vector<Preset> presets_;  // the first is [*]
};

}  // namespace puna::cli
