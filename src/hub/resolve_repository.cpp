#include <algorithm>
#include <span>

#include "base/file_lock.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/strings.h"
#include "hub/cached_repository.h"
#include "hub/checksum.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/flat_repository.h"
#include "hub/remote_repository.h"
#include "hub/resolve.h"
#include "hub/url.h"

namespace puna {
namespace hub {
namespace {

namespace fs = std::filesystem;

/// Brings the files of one commit into the cache.
struct Pull {
  const Reference& reference;
  const RemoteRepository& remote;
  const CachedRepository& cache;
  const Listing& listing;
  bool checks_cached_files;

  fs::path run() const {
    const Choice choice = choose_files(listing.files, reference);
    fetch_all(choice.files);
    fetch_all(std::span<const std::string>(cache.all_files(listing.commit, choice)).subspan(choice.files.size()));
    // Last, so that an update that fails leaves the earlier model in use.
    cache.save_listing(listing);
    return choice.path_in(cache.snapshot(listing.commit));
  }

  const ListedFile& listed(const std::string& name) const {
    const auto file = listing.files.find(name);
    if (file == listing.files.end()) fail("{} lacks the shard {}", reference.repository, quote(name));
    if (!file->second.has_valid_hash()) {
      fail("the hub gives no checksum for {}; if {} is gated, accept its terms and set HF_TOKEN", quote(name),
           reference.repository);
    }
    return file->second;
  }

  uint64_t missing_bytes(const std::string& name) const {
    const ListedFile& file = listed(name);
    if (cache.link(listing, name)) return 0;
    std::error_code absent;
    const uint64_t started = fs::file_size(partial_path(cache.blobs() / file.hash()), absent);
    return file.size - (absent ? 0 : std::min(started, file.size));
  }

  void fetch_all(std::span<const std::string> names) const {
    uint64_t bytes = 0;
    for (const std::string& name : names) bytes += missing_bytes(name);
    make_folder(cache.folder().parent_path());
    check_free_space(cache.folder().parent_path(), bytes, reference.describe());
    make_folder(cache.blobs());
    make_folder(cache.snapshot(listing.commit));
    for (const std::string& name : names) fetch(name);
  }

  void fetch(const std::string& name) const {
    const ListedFile& file = listed(name);
    const fs::path path = cache.snapshot(listing.commit) / name;
    const FileLock lock(cache.lock_file(file), name);
    if (cache.link(listing, name)) {
      if (!checks_cached_files || hash_file(path, file.hash().size(), name) == file.hash()) return;
      log::warning("the cached copy of {} differs from the hub's", name);
    }
    remote.download(listing, name, cache.blobs() / file.hash());
    fs::remove(path);
    cache.link(listing, name);
  }
};

/// Goes by the files that are there, so it may settle for an older commit, or for another type than the default.
std::optional<fs::path> find_in_any_snapshot(const CachedRepository& cache, const Reference& reference) {
  for (const Listing& snapshot : cache.snapshots()) {
    if (const auto model = cache.find(snapshot, reference)) return model->path;
  }
  return std::nullopt;
}

std::optional<fs::path> find_in_any_cache(const CachedRepository& cache, const Reference& reference) {
  if (auto path = find_in_any_snapshot(cache, reference)) return path;
  if (const auto model = FlatRepository(reference.repository).find_any(reference)) return model->path;
  return std::nullopt;
}

fs::path resolve(const Reference& reference, const HubOptions& options) {
  const CachedRepository cache(reference.repository);
  if (!options.refresh || is_offline(options)) {
    const std::optional<Listing> saved = cache.saved_listing();
    if (const auto model = saved ? cache.find(*saved, reference) : std::nullopt) return model->path;
    if (const auto model = FlatRepository(reference.repository).find(reference)) return model->path;
  }
  if (is_offline(options)) {
    if (const auto path = find_in_any_cache(cache, reference)) return *path;
    fail("{} is not in the cache at {}, and downloads are off (--offline or HF_HUB_OFFLINE)", reference.describe(),
         cache_folder().string());
  }
  const RemoteRepository remote(reference.repository, options);
  Listing listing;
  try {
    listing = remote.fetch_listing();
  } catch (const Error& error) {
    const auto path = options.refresh ? std::nullopt : find_in_any_cache(cache, reference);
    if (!path) throw;
    log::warning("{}; using {}", error.what(), path->string());
    return *path;
  }
  return Pull{reference, remote, cache, listing, options.refresh}.run();
}

fs::path make_model(const Reference& reference, const HubOptions& options) {
  options.maker.check(reference.type);
  const fs::path folder = resolve({.repository = reference.repository}, options);
  const CachedRepository cache(reference.repository);
  fs::path path = cache.made_folder() / folder.filename() / (type_in_name(reference.type) + ".gguf");
  const FileLock lock(cache.lock_file({.git_hash = "quantized"}), reference.describe());
  if (fs::exists(path)) return path;
  const std::vector<fs::path> outdated = cache.made_models(reference.type);
  make_folder(path.parent_path());
  // What a process that was killed has left.
  for (const fs::path& file : list_folder(path.parent_path())) {
    if (file.extension() != ".gguf") fs::remove(file);
  }
  log::info("{} has no GGUF model, so it is quantized now, once", reference.repository);
  options.maker.make(folder, reference.type, path);
  for (const fs::path& file : outdated) fs::remove(file);
  return path;
}

fs::path resolve_or_make(const Reference& reference, const HubOptions& options) {
  if (reference.type.empty() || options.maker.make == nullptr) return resolve(reference, options);
  if (!options.refresh || is_offline(options)) {
    const CachedRepository cache(reference.repository);
    if (const std::vector<fs::path> made = cache.made_models(reference.type); !made.empty()) return made.front();
    const std::optional<Listing> saved = cache.saved_listing();
    const bool has_source = saved ? gguf_models(saved->files).empty()
                                  : is_offline(options) && !find_in_any_cache(cache, reference) &&
                                        find_in_any_snapshot(cache, {reference.repository, "", "config.json"});
    if (has_source) return make_model(reference, options);
  }
  try {
    return resolve(reference, options);
  } catch (const NoGguf&) {
    return make_model(reference, options);
  }
}

}  // namespace
}  // namespace hub

std::filesystem::path resolve_repository(std::string_view reference, const HubOptions& options) {
  return hub::resolve_or_make(hub::parse_reference(reference, options.file), options);
}

std::filesystem::path resolve_projector(std::string_view reference, HubOptions options) {
  const std::string repository = hub::parse_reference(reference).repository;
  const hub::CachedRepository cache(repository);
  std::vector<hub::Listing> listings = cache.snapshots();
  if (const std::optional<hub::Listing> saved = cache.saved_listing(); saved && !hub::is_offline(options))
    listings = {*saved};
  options.file = listings.empty() ? "" : hub::choose_projector(listings.front().files);
  if (options.file.empty() && (!options.refresh || hub::is_offline(options)))
    options.file = hub::choose_projector(hub::FlatRepository(repository).files());
  if (!options.file.empty()) return resolve_repository(repository, options);
  const auto source =
      cache.made_models().empty() ? std::nullopt : hub::find_in_any_snapshot(cache, {repository, "", "config.json"});
  return source.value_or("");
}

std::filesystem::path resolve_model(std::string_view reference, const HubOptions& options) {
  if (hub::is_url(reference)) return resolve_url(reference, options);
  std::error_code error;
  if (std::filesystem::exists(std::filesystem::status(reference, error))) return reference;
  // models/llama.gguf has the form of a repository too, but is a mistyped path.
  const std::string name = lower_case(reference.substr(0, reference.find(':')));
  if (!hub::is_reference(reference) || name.ends_with(".gguf") || name.ends_with(".safetensors") ||
      name.ends_with(".bin")) {
    fail("cannot open {}: {}; a model is a GGUF file, a folder or org/repo[:TYPE]", reference, error.message());
  }
  return resolve_repository(reference, options);
}

}  // namespace puna
