#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "formats/metadata.h"

namespace puna {

/// What can be said of a model without loading it.
struct ModelCard {
  enum class Work : uint8_t { text, embedding, ranking, speech };

  Work work = Work::text;
  bool sees = false;
  bool infills = false;
  std::string architecture;
  std::string weight_type;  // that holds most of its bytes
  size_t parameters = 0;
  size_t bytes = 0;
  size_t trained_context = 0;
  std::string chat_template;
  Metadata settings;  // without the lists of its vocabulary
};

/// `projector` may be empty. Fails if the model cannot be opened, or is of an unknown architecture.
ModelCard read_card(const std::filesystem::path& model, const std::filesystem::path& projector);

}  // namespace puna
