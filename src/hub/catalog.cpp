#include "hub/catalog.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/file_lock.h"
#include "base/folders.h"
#include "hub/cached_repository.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/flat_repository.h"
#include "hub/url.h"
#include "hub/url_cache.h"

namespace puna {
namespace hub {
namespace {

namespace fs = std::filesystem;

/// Links are not followed.
uint64_t bytes_in(const fs::path& path) {
  const fs::file_status status = fs::symlink_status(path);
  if (!fs::is_directory(status)) return fs::is_regular_file(status) ? fs::file_size(path) : 0;
  uint64_t bytes = 0;
  for (const fs::path& entry : list_folder(path)) bytes += bytes_in(entry);
  return bytes;
}

class NotCached : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_as_not_cached(std::string_view name) {
  throw NotCached(fmt::format("{} is not in the cache; `puna list` shows what is", name));
}

uint64_t erase(const fs::path& path) {
  const uint64_t bytes = bytes_in(path);
  std::error_code error;
  fs::remove_all(path, error);
  if (error) fail("cannot remove {}: {}", path.string(), error.message());
  return bytes;
}

/// The names under which a snapshot's models might be found, the shortest first.
std::vector<Reference> possible_references(const std::string& repository, const FileList& files) {
  std::vector<Reference> references;
  const std::vector<std::string> models = gguf_models(files);
  for (const std::string& name : models) {
    if (!type_in_name(name).empty()) references.push_back({.repository = repository, .type = type_in_name(name)});
  }
  for (const std::string& name : models) references.push_back({.repository = repository, .file = name});
  references.push_back({.repository = repository});
  references.push_back({.repository = repository, .file = "config.json"});
  return references;
}

void add_repository(const std::string& name, std::vector<DownloadedModel>& models) {
  const CachedRepository cache(name);
  std::set<std::string> names;
  std::set<fs::path> paths;  // within a snapshot
  for (const Listing& snapshot : cache.snapshots()) {
    for (const Reference& reference : possible_references(name, snapshot.files)) {
      const std::optional<CachedFiles> model = cache.find(snapshot, reference);
      if (model && !names.contains(reference.describe()) &&
          paths.insert(model->path.lexically_relative(cache.snapshot(snapshot.commit))).second) {
        names.insert(reference.describe());
        models.push_back({reference.describe(), model->bytes, model->path});
      }
    }
  }
  for (const fs::path& path : cache.made_models())
    models.push_back({name + ':' + path.stem().string(), bytes_in(path), path});
  uint64_t unfinished = 0;
  for (const fs::path& blob : list_folder(cache.blobs())) {
    if (blob.extension() == partial_ending) unfinished += bytes_in(blob);
  }
  if (unfinished > 0) models.push_back({name, unfinished});
}

void add_flat_repository(const std::string& name, std::vector<DownloadedModel>& models) {
  const FlatRepository cache(name);
  std::set<fs::path> paths;
  for (const Reference& reference : possible_references(name, cache.files())) {
    const std::optional<CachedFiles> model = cache.find(reference);
    if (model && paths.insert(model->path).second) models.push_back({reference.describe(), model->bytes, model->path});
  }
  if (const uint64_t unfinished = cache.unfinished_bytes(); unfinished > 0) models.push_back({name, unfinished});
}

/// Where a link leads in one step.
fs::path link_target(const fs::path& link) {
  return fs::is_symlink(link) ? (link.parent_path() / fs::read_symlink(link)).lexically_normal() : fs::path();
}

/// huggingface_hub may keep a blob in a store that repositories share, and leave only a link in each of them.
std::set<fs::path> shared_blobs_of(const fs::path& repository_folder) {
  const fs::path store = (repository_folder.parent_path() / "blobs").lexically_normal();
  std::set<fs::path> shared;
  for (const fs::path& blob : list_folder(repository_folder / "blobs")) {
    if (link_target(blob).parent_path().parent_path() == store) shared.insert(link_target(blob));
  }
  return shared;
}

uint64_t erase_if_unused(const fs::path& shared_blob) {
  const FileLock lock(shared_blob.string() + ".lock", shared_blob.string());
  for (const fs::path& folder : list_folder(cache_folder())) {
    if (fs::is_directory(folder) && shared_blobs_of(folder).contains(shared_blob)) return 0;
  }
  return erase(shared_blob) + erase(shared_blob.string() + ".refs");
}

/// The blobs that the snapshots link to, by name.
std::set<fs::path> linked_blobs(const CachedRepository& cache) {
  std::set<fs::path> blobs;
  for (const Listing& snapshot : cache.snapshots()) {
    for (const auto& [name, file] : snapshot.files) {
      const fs::path target = link_target(cache.snapshot(snapshot.commit) / name);
      if (target.parent_path() == cache.blobs().lexically_normal()) blobs.insert(target.filename());
    }
  }
  return blobs;
}

/// One choice among the files of all snapshots, since each snapshot alone could answer with another model.
Choice choose_cached(const CachedRepository& cache, const Reference& reference) {
  FileList files;
  for (Listing& snapshot : cache.snapshots()) files.merge(snapshot.files);
  try {
    return choose_files(files, reference);
  } catch (const Error&) {
    fail_as_not_cached(reference.describe());
  }
}

uint64_t erase_one_model(const CachedRepository& cache, const Reference& reference) {
  uint64_t bytes = 0;
  for (const fs::path& path : reference.type.empty() ? std::vector<fs::path>() : cache.made_models(reference.type))
    bytes += erase(path);
  if (bytes > 0) return bytes;
  const Choice choice = choose_cached(cache, reference);
  const std::set<fs::path> linked_before = linked_blobs(cache);
  for (const Listing& snapshot : cache.snapshots()) {
    const bool has_index = snapshot.files.contains(choice.index);
    for (const std::string& name : has_index ? cache.all_files(snapshot.commit, choice) : choice.files) {
      bytes += erase(cache.snapshot(snapshot.commit) / name);
    }
  }
  const std::set<fs::path> linked = linked_blobs(cache);
  for (const fs::path& blob : linked_before) {
    if (!linked.contains(blob)) bytes += erase(cache.blobs() / blob);
  }
  const auto is_empty = [](const Listing& snapshot) { return snapshot.files.empty(); };
  if (list_folder(cache.blobs()).empty() && std::ranges::all_of(cache.snapshots(), is_empty) &&
      cache.made_models().empty())
    erase(cache.folder());
  return bytes;
}

uint64_t remove_reference(const Reference& reference) {
  const CachedRepository cache(reference.repository);
  if (!fs::exists(cache.folder())) fail_as_not_cached(reference.repository);
  const std::set<fs::path> shared_blobs = shared_blobs_of(cache.folder());
  const bool is_whole = reference.type.empty() && reference.file.empty();
  uint64_t bytes = is_whole ? erase(cache.folder()) : erase_one_model(cache, reference);
  for (const fs::path& blob : shared_blobs) bytes += erase_if_unused(blob);
  return bytes;
}

uint64_t remove_from_both_caches(const Reference& reference) {
  const std::vector<fs::path> flat_files = FlatRepository(reference.repository).belongings(reference);
  uint64_t bytes = 0;
  for (const fs::path& path : flat_files) bytes += erase(path);
  try {
    bytes += remove_reference(reference);
  } catch (const NotCached&) {
    if (flat_files.empty()) throw;
  }
  return bytes;
}

uint64_t remove_url(const std::string& address) {
  uint64_t bytes = 0;
  for (const CachedUrl& url : CachedUrl::all()) {
    if (url.address() != address) continue;
    const FileLock lock(url.lock_file(), address);
    bytes += erase(url.folder());
  }
  if (bytes == 0) fail_as_not_cached(address);
  return bytes;
}

}  // namespace
}  // namespace hub

std::vector<DownloadedModel> downloaded_models() {
  std::vector<DownloadedModel> models;
  for (const std::string& name : hub::CachedRepository::all_names()) hub::add_repository(name, models);
  for (const std::string& name : hub::FlatRepository::all_names()) hub::add_flat_repository(name, models);
  for (const hub::CachedUrl& url : hub::CachedUrl::all()) {
    const std::filesystem::path file = url.file(url.address());
    uint64_t bytes = 0;
    for (const std::filesystem::path& entry : list_folder(file.parent_path())) {
      if (entry.extension() != hub::version_ending) bytes += hub::bytes_in(entry);
    }
    if (bytes > 0) models.push_back({url.address(), bytes, std::filesystem::exists(file) ? file : ""});
  }
  return models;
}

uint64_t remove_model(std::string_view name, std::string_view file) {
  if (!hub::is_url(name)) return hub::remove_from_both_caches(hub::parse_reference(name, file));
  const std::optional<hub::Reference> reference = hub::reference_in_url(name);
  return reference ? remove_model(reference->describe(), file) : hub::remove_url(hub::public_part(hub::tidy_url(name)));
}

}  // namespace puna
