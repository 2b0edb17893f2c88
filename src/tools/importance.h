#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace puna {

/// What a model's matrices were multiplied by as it read a text: an importance matrix.
struct Importance {
  struct Entry {
    std::vector<double> sums;    // [matrices][columns], of squares
    std::vector<double> counts;  // [matrices], of rows; an old file has one for all
  };

  std::map<std::string, Entry, std::less<>> entries;  // by the tensor's name
  /// The divergence that a tensor causes, over its `rounding_error`. Empty unless it was measured.
  std::map<std::string, double, std::less<>> sensitivities;
  std::vector<std::string> texts;
  size_t chunks = 0;
  size_t chunk_tokens = 512;

  /// Fails if their sizes differ.
  void add(const Importance& other);
  /// Fails if it was made for a model of another shape.
  void check(const Checkpoint& model) const;
  /// [matrices][columns], around 1. Empty for a tensor that has no entry.
  std::vector<float> of_columns(const Tensor& tensor) const;
};

/// Either of llama-imatrix's formats: GGUF, or the older one.
Importance read_importance(const std::filesystem::path& path);
void write_importance(const Importance& importance, const std::filesystem::path& path);
/// It has no room for sensitivities.
void write_old_importance(const Importance& importance, const std::filesystem::path& path);

}  // namespace puna
