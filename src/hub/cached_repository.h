#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hub/choose_files.h"
#include "hub/listing.h"

namespace puna::hub {

/// A whole model in the cache.
struct CachedFiles {
  std::filesystem::path path;  // the GGUF file or the folder
  uint64_t bytes;
};

/// A repository's folder in the cache, laid out as huggingface_hub does. It need not exist.
///
///     models--org--repo/blobs/HASH              the contents of a file
///                       snapshots/COMMIT/NAME   a relative link to a blob
///                       trees/COMMIT.json       the listing of the whole commit
///                       refs/main               the commit last seen
///                       quantized/COMMIT/TYPE.gguf   our own addition: a model made from the safetensors
///     .locks/models--org--repo/HASH.lock
class CachedRepository {
 public:
  /// The hub ignores letter case, so a folder that differs only in case is used.
  explicit CachedRepository(const std::string& name);
  static std::vector<std::string> all_names();

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path blobs() const { return folder_ / "blobs"; }
  std::filesystem::path lock_file(const ListedFile& file) const;
  std::filesystem::path made_folder() const { return folder_ / "quantized"; }
  /// Of a type, or all.
  std::vector<std::filesystem::path> made_models(std::string_view type = "") const;

  /// The files that are really there, without hashes. The main branch comes first, then the newest.
  std::vector<Listing> snapshots() const;
  /// The listing of the main branch as last seen, if it was saved.
  std::optional<Listing> saved_listing() const;
  void save_listing(const Listing& listing) const;

  /// Puts a file into its snapshot if the cache has its contents, and says whether it is there.
  bool link(const Listing& listing, const std::string& name) const;
  /// The files of a choice, with the shards that its index names, which must be in the snapshot.
  std::vector<std::string> all_files(const std::string& commit, const Choice& choice) const;

  /// The model, if all of its files are in the snapshot of this listing or can be linked there.
  std::optional<CachedFiles> find(const Listing& listing, const Reference& reference) const;

 private:
  std::string main_commit() const;

  std::filesystem::path folder_;
};

}  // namespace puna::hub
