#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hub/cached_repository.h"

namespace puna::hub {

/// What llama.cpp downloaded from a repository before it took up the Hugging Face cache. There may be nothing.
///
///     ORG_REPO_FILE.gguf             a model, shard or projector, with _ for each slash of FILE
///     ORG_REPO_FILE.gguf.etag        or .json, or .downloadInProgress for the start of the file
///     manifest=ORG=REPO=TAG.json     names the FILE of a TYPE, or of "latest"; ORG_REPO in earlier versions
class FlatRepository {
 public:
  explicit FlatRepository(const std::string& name);
  /// An underscore may also be part of a name, so these are the ones that a manifest or the ending -GGUF gives away.
  static std::set<std::string> all_names();

  /// Under their names without ORG_REPO_.
  const FileList& files() const { return files_; }
  uint64_t unfinished_bytes() const;

  /// The model, if it is whole. Without a type, that is the one which the hub would give.
  std::optional<CachedFiles> find(const Reference& reference) const;
  /// The same, but without a type any will do.
  std::optional<CachedFiles> find_any(const Reference& reference) const;
  /// All that belongs to one model, or without a type or file to the repository, and to nothing else.
  std::vector<std::filesystem::path> belongings(const Reference& reference) const;

 private:
  struct Manifest {
    std::filesystem::path path;
    std::string tag;  // in lower case
    std::string file;
  };

  std::optional<Choice> choose(Reference reference) const;
  /// Those of its files that cannot as well be from a repository with a longer name.
  FileList own_files() const;

  std::map<std::string, std::filesystem::path> paths_;  // of those that start with ORG_REPO_, by the rest
  FileList files_;
  std::vector<Manifest> manifests_;
  bool is_known_ = false;
  bool has_usual_ending_;
};

}  // namespace puna::hub
