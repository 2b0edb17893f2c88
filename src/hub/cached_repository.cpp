#include "hub/cached_repository.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/safetensors.h"
#include "hub/checksum.h"
#include "hub/environment.h"

namespace puna::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = "models--";
constexpr size_t largest_file = size_t{256} << 20;

fs::path find_folder(std::string name) {
  if (const size_t slash = name.find('/'); slash != std::string::npos) name.replace(slash, 1, "--");
  name.insert(0, folder_prefix);
  return find_in_folder(cache_folder(), name).value_or(cache_folder() / name);
}

FileList files_below(const fs::path& folder) {
  FileList files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder).string();
    if (entry.is_regular_file() && stays_inside_folder(name)) files[name] = {.size = entry.file_size()};
  }
  return files;
}

}  // namespace

CachedRepository::CachedRepository(const std::string& name) : folder_(find_folder(name)) {}

std::vector<std::string> CachedRepository::all_names() {
  std::vector<std::string> names;
  for (const fs::path& folder : list_folder(cache_folder())) {
    std::string name = folder.filename().string();
    if (!name.starts_with(folder_prefix)) continue;
    name.erase(0, folder_prefix.size());
    if (const size_t dashes = name.find("--"); dashes != std::string::npos) name.replace(dashes, 2, "/");
    if (is_reference(name)) names.push_back(name);
  }
  return names;
}

fs::path CachedRepository::lock_file(const ListedFile& file) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (file.hash() + ".lock");
}

std::vector<fs::path> CachedRepository::made_models(std::string_view type) const {
  std::vector<fs::path> models;
  for (const fs::path& commit : list_folder(made_folder())) {
    std::ranges::copy_if(list_folder(commit), std::back_inserter(models), [&](const fs::path& file) {
      return file.extension() == ".gguf" && (type.empty() || lower_case(file.stem().string()) == lower_case(type));
    });
  }
  return models;
}

std::vector<Listing> CachedRepository::snapshots() const {
  std::vector<fs::path> folders = list_folder(folder_ / "snapshots");
  std::erase_if(folders, [](const fs::path& folder) { return !fs::is_directory(folder); });
  const std::string main = main_commit();
  std::ranges::sort(folders, std::greater(), [&](const fs::path& folder) {
    return std::pair(folder.filename() == main, fs::last_write_time(folder));
  });
  std::vector<Listing> listings;
  listings.reserve(folders.size());
  for (const fs::path& folder : folders) listings.push_back({folder.filename().string(), files_below(folder)});
  return listings;
}

std::optional<Listing> CachedRepository::saved_listing() const {
  const std::string commit = main_commit();
  if (commit.empty()) return std::nullopt;
  const fs::path tree = folder_ / "trees" / (commit + ".json");
  try {
    return Listing{commit, parse_saved_tree(read_text_file(tree, largest_file), tree.string())};
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return std::nullopt;
  }
}

void CachedRepository::save_listing(const Listing& listing) const {
  if (std::ranges::all_of(listing.files, [](const auto& file) { return file.second.has_valid_hash(); })) {
    write_text_file(folder_ / "trees" / (listing.commit + ".json"), format_saved_tree(listing.files));
  }
  write_text_file(folder_ / "refs" / "main", listing.commit);
}

bool CachedRepository::link(const Listing& listing, const std::string& name) const {
  const fs::path path = snapshot(listing.commit) / name;
  if (fs::exists(path)) return true;
  const auto file = listing.files.find(name);
  if (file == listing.files.end() || !file->second.has_valid_hash()) return false;
  const fs::path blob = blobs() / file->second.hash();
  if (!fs::exists(blob)) return false;
  make_folder(path.parent_path());
  std::error_code error;
  fs::create_symlink(blob.lexically_relative(path.parent_path()), path, error);
  // Another process may have been quicker.
  if (!fs::exists(path)) fail("cannot create the link {}: {}", path.string(), error.message());
  return true;
}

std::vector<std::string> CachedRepository::all_files(const std::string& commit, const Choice& choice) const {
  std::vector<std::string> files = choice.files;
  if (choice.index.empty()) return files;
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : read_safetensors_index(snapshot(commit) / choice.index)) shards.insert(shard);
  files.insert(files.end(), shards.begin(), shards.end());
  return files;
}

std::optional<CachedFiles> CachedRepository::find(const Listing& listing, const Reference& reference) const {
  try {
    const Choice choice = choose_files(listing.files, reference);
    if (!choice.index.empty() && !link(listing, choice.index)) return std::nullopt;
    const fs::path folder = snapshot(listing.commit);
    CachedFiles model{.path = choice.path_in(folder)};
    for (const std::string& name : all_files(listing.commit, choice)) {
      if (!link(listing, name)) return std::nullopt;
      model.bytes += fs::file_size(folder / name);
    }
    return model;
  } catch (const Error& error) {
    log::debug("in the cache: {}", error.what());
    return std::nullopt;
  }
}

std::string CachedRepository::main_commit() const {
  const fs::path path = folder_ / "refs" / "main";
  if (!fs::exists(path)) return "";
  const std::string commit(trim(read_text_file(path, largest_file)));
  return is_hash(commit, sha1_digits) ? commit : "";
}

}  // namespace puna::hub
