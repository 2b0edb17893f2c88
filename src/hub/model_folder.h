#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace puna {

struct FolderModel {
  std::string name;
  std::filesystem::path path;
  std::filesystem::path projector;  // empty for none
};

/// The models that a user has put in a folder. A GGUF file, or one of whisper.cpp's, is named without its ending. A
/// folder in it gives its own name to its one model, which may have shards and a projector, or is a Hugging Face
/// folder. If it has several, each is FOLDER/FILE. One more level of folders is searched, for ORG/REPO.
std::vector<FolderModel> models_in_folder(const std::filesystem::path& folder);

}  // namespace puna
