#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace puna {

/// Makes a GGUF model of a type, for a repository that has only safetensors.
struct ModelMaker {
  void (*check)(std::string_view type) = nullptr;
  void (*make)(const std::filesystem::path& folder, std::string_view type,
               const std::filesystem::path& output) = nullptr;
};

struct HubOptions {
  bool offline = false;  // HF_HUB_OFFLINE also turns this on
  std::string token;     // when empty: HF_TOKEN, then the token that `hf auth login` saved
  std::string file;      // a file of the repository, instead of a choice by type
  bool refresh = false;  // ask the server even when the cache has the model, and check the cached files
  ModelMaker maker;
};

/// A local GGUF file or folder for a path, a URL or `org/repo[:TYPE]`. A path that exists wins.
std::filesystem::path resolve_model(std::string_view reference, const HubOptions& options);

/// The same for `org/repo[:TYPE]` alone. It downloads what the Hugging Face cache lacks.
std::filesystem::path resolve_repository(std::string_view reference, const HubOptions& options);

/// After that: the repository's mmproj file, likewise, or the folder that a model was made from. Empty if it has none.
std::filesystem::path resolve_projector(std::string_view reference, HubOptions options);

/// The local copy of a GGUF file at an http or https address, with its other shards.
std::filesystem::path resolve_url(std::string_view url, const HubOptions& options);

}  // namespace puna
