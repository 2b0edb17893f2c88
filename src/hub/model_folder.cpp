#include "hub/model_folder.h"

#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/shard_name.h"
#include "hub/choose_files.h"

namespace puna {
namespace {

namespace fs = std::filesystem;

constexpr int most_depth = 2;

bool is_whisper_file(const std::string& name) {
  const std::string lower = lower_case(name);
  return lower.starts_with("ggml-") && lower.ends_with(".bin") && lower.find("silero") == std::string::npos;
}

std::string model_name(const std::string& file) {
  const std::optional<ShardName> shard = parse_shard_name(file);
  return shard ? shard->prefix : fs::path(file).stem().string();
}

/// `name` is empty for the topmost folder.
void add_models(const fs::path& folder, const std::string& name, int depth, std::vector<FolderModel>& models) {
  hub::FileList files;
  std::vector<fs::path> folders;
  for (const fs::path& entry : list_folder(folder)) {
    std::error_code ignored;
    // Such as the ._NAME.gguf that macOS leaves beside each file.
    if (entry.filename().string().starts_with('.')) continue;
    if (fs::is_directory(entry, ignored)) folders.push_back(entry);
    if (fs::is_regular_file(entry, ignored)) files[entry.filename().string()].size = fs::file_size(entry, ignored);
  }
  std::vector<std::string> found = hub::gguf_models(files);
  std::erase_if(found, hub::is_no_model);
  bool has_safetensors = false;
  for (const auto& [file, facts] : files) {
    if (is_whisper_file(file)) found.push_back(file);
    has_safetensors |= lower_case(file).ends_with(".safetensors");
  }
  if (depth > 0 && found.empty() && has_safetensors && find_in_folder(folder, "config.json"))
    return models.push_back({name, folder, folder});

  const std::string prefix = name.empty() ? "" : name + '/';
  // Among unrelated models, nothing says whose a projector is.
  const std::string projector = depth > 0 ? hub::choose_projector(files) : "";
  for (const std::string& file : found) {
    models.push_back({depth > 0 && found.size() == 1 ? name : prefix + model_name(file), folder / file,
                      projector.empty() ? fs::path() : folder / projector});
  }
  for (const fs::path& inner : depth < most_depth ? folders : std::vector<fs::path>()) {
    try {
      add_models(inner, prefix + inner.filename().string(), depth + 1, models);
    } catch (const Error& error) {
      log::warning_once(error.what());
    }
  }
}

}  // namespace

std::vector<FolderModel> models_in_folder(const fs::path& folder) {
  std::vector<FolderModel> models;
  add_models(folder, "", 0, models);
  return models;
}

}  // namespace puna
