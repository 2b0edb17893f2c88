#pragma once

#include <initializer_list>
#include <string_view>

#include "layers/network.h"
#include "models/import.h"

namespace puna {

/// How the projections that a folder has under the usual names become those of GGUF. An adapter must do the same.
enum class ImportedRows : uint8_t { kept, with_pairs_adjacent, changed };

/// What a file in architectures/ defines. architecture.cpp lists them.
struct Architecture {
  std::string_view name;                                // GGUF's general.architecture
  std::initializer_list<std::string_view> model_types;  // config.json's model_type
  /// Presents a Hugging Face folder under GGUF's names and keys.
  void (*import_folder)(Import& folder);
  void (*record)(const Scope& model);
  /// Where a model_type has two names in GGUF, the one that is listed first says which folders are its own.
  bool (*claims)(const Settings& config) = nullptr;
  ImportedRows rows = ImportedRows::kept;
};

/// Both fail with the list of those that there are.
const Architecture& find_architecture(std::string_view name);
const Architecture& find_model_type(const Metadata& config);

}  // namespace puna
