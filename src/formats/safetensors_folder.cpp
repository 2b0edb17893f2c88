#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/folders.h"
#include "base/strings.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"

namespace puna {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_ending_in(const fs::path& folder, std::string_view ending) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [&](const fs::path& file) { return !lower_case(file.string()).ends_with(ending); });
  return files;
}

Checkpoint open_shards(const fs::path& index_path) {
  const auto shard_of = read_safetensors_index(index_path);
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : shard_of) shards.insert(shard);

  Checkpoint checkpoint;
  for (const std::string& shard : shards) {
    const fs::path path = index_path.parent_path() / shard;
    std::error_code ignored;
    if (!fs::exists(path, ignored)) fail("{} names the shard {}, which is missing", index_path.string(), quote(shard));
    Checkpoint part = open_safetensors_file(path);
    // Where shards repeat a tensor, the index says which copy counts.
    std::erase_if(part.tensors, [&](const auto& entry) {
      const auto listed = shard_of.find(entry.first);
      return listed != shard_of.end() && listed->second != shard;
    });
    if (part.tensors.empty()) fail("{} holds none of the tensors that the index places there", path.string());
    checkpoint.tensors.merge(part.tensors);
    if (!part.tensors.empty()) {
      fail("{}: tensor {} is also in an earlier shard", path.string(), quote(part.tensors.begin()->first));
    }
  }
  return checkpoint;
}

Checkpoint open_weights(const fs::path& folder) {
  if (const auto file = find_in_folder(folder, "model.safetensors")) return open_safetensors_file(*file);
  if (const auto index = find_in_folder(folder, "model.safetensors.index.json")) return open_shards(*index);

  const std::vector<fs::path> files = files_ending_in(folder, ".safetensors");
  if (files.size() == 1 && files[0].filename().string().find("-of-") == std::string::npos) {
    return open_safetensors_file(files[0]);
  }
  if (!files.empty()) {
    fail("{} has {} but neither model.safetensors nor model.safetensors.index.json", folder.string(),
         quote(files[0].filename().string()));
  }
  if (const std::vector<fs::path> others = files_ending_in(folder, ".gguf"); !others.empty()) {
    fail("{} has no model.safetensors; to open a GGUF file, name it: {}", folder.string(), others[0].string());
  }
  if (find_in_folder(folder, "pytorch_model.bin") || find_in_folder(folder, "pytorch_model.bin.index.json")) {
    fail("{} should have model.safetensors, but has only pytorch_model.bin; save it again with transformers",
         folder.string());
  }
  fail("{} is not a model folder: it has no model.safetensors", folder.string());
}

}  // namespace

std::map<std::string, std::string> read_safetensors_index(const fs::path& path) {
  constexpr std::string_view prefix = "weight_map.";
  const Metadata index = read_json_settings(path);
  std::map<std::string, std::string> shard_of;
  for (const auto& [key, value] : index.entries()) {
    if (!key.starts_with(prefix)) continue;
    const auto* shard = std::get_if<std::string>(&value);
    if (shard == nullptr || !stays_inside_folder(*shard)) {
      fail("{}: {} should name a file in the folder, but is {}", path.string(), quote(key), describe(value));
    }
    shard_of[key.substr(prefix.size())] = *shard;
  }
  if (shard_of.empty()) fail("{} should have a weight_map that names tensors, but has none", path.string());
  return shard_of;
}

Checkpoint open_safetensors_folder(const fs::path& folder) {
  Checkpoint checkpoint = open_weights(folder);
  const std::optional<fs::path> config = find_in_folder(folder, "config.json");
  if (!config) fail("{} has weights but no config.json", folder.string());
  checkpoint.metadata = read_json_settings(*config);
  return checkpoint;
}

}  // namespace puna
