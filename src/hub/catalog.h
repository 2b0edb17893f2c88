#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace puna {

struct DownloadedModel {
  std::string name;  // which resolve_model and remove_model take
  uint64_t bytes;
  std::filesystem::path path;  // empty for the remains of downloads that did not finish
};

/// The GGUF and safetensors models in the cache and in llama.cpp's earlier one, whichever program downloaded them.
std::vector<DownloadedModel> downloaded_models();

/// Deletes all of `org/repo`, the files of `org/repo:TYPE`, or what came from a URL. `file` is as in HubOptions.
/// Returns the bytes freed.
uint64_t remove_model(std::string_view name, std::string_view file);

}  // namespace puna
