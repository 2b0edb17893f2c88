#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace puna::hub {

/// The hashes are as the server gave them: it masks them when a repository is gated.
struct ListedFile {
  uint64_t size = 0;
  std::string git_hash;
  std::string lfs_hash;  // empty for a file that is stored in git itself
  std::string xet_hash;  // only passed on to huggingface_hub

  /// Of the contents, and the name of their blob in the cache.
  const std::string& hash() const { return lfs_hash.empty() ? git_hash : lfs_hash; }
  bool has_valid_hash() const;
};

/// By their names in the repository, each of which is safe to append to a folder.
using FileList = std::map<std::string, ListedFile>;

/// A repository at one commit.
struct Listing {
  std::string commit;
  FileList files;
};

// The hub's answers. `source` names them in messages.
std::string parse_commit(const std::string& model_information, std::string_view source);
FileList parse_tree_page(const std::string& page, std::string_view source);

// The form in which huggingface_hub keeps a listing, as trees/COMMIT.json.
FileList parse_saved_tree(const std::string& text, std::string_view source);
std::string format_saved_tree(const FileList& files);

}  // namespace puna::hub
