#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "hub/listing.h"
#include "hub/reference.h"

namespace puna::hub {

inline constexpr std::string_view default_type = "Q4_K_M";

/// The files that make up one model.
struct Choice {
  /// Weights come last, so that a model whose weights are there is whole. Shards are named even if they are not listed.
  std::vector<std::string> files;
  std::string gguf;   // the file to open; empty for a folder
  std::string index;  // one of `files` that names the folder's shards, or empty

  std::filesystem::path path_in(const std::filesystem::path& folder) const {
    return gguf.empty() ? folder : folder / gguf;
  }
};

/// A type was asked of a repository that has no GGUF model.
class NoGguf : public Error {
 public:
  using Error::Error;
};

/// Goes by names and sizes alone. A GGUF model is preferred to safetensors. Fails, saying what there is instead.
Choice choose_files(const FileList& files, const Reference& reference);

/// Whether a GGUF file is named as an image or audio projector, or an importance matrix.
bool is_no_model(const std::string& name);

/// The mmproj file that serves best, or nothing.
std::string choose_projector(const FileList& files);

/// The GGUF files that are whole or a first shard.
std::vector<std::string> gguf_models(const FileList& files);

/// The type that a file's name gives, in capitals: "Q4_K_M", "UD-Q2_K_XL". Empty when there is none.
std::string type_in_name(std::string_view name);

}  // namespace puna::hub
