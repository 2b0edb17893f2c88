#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace puna::hub {

/// The folder of a model that came from an address outside the hub's main branches. It need not exist.
///
///     HASH/address      without its secrets
///     HASH/files/NAME   the file or its shards
///     HASH.lock
class CachedUrl {
 public:
  /// The address of the file or of its first shard.
  explicit CachedUrl(const std::string& url);
  static std::vector<CachedUrl> all();

  const std::string& address() const { return address_; }
  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path lock_file() const { return folder_.string() + ".lock"; }
  /// The place for the file or for one of its shards.
  std::filesystem::path file(const std::string& url) const;
  void create() const;

 private:
  CachedUrl(std::string address, std::filesystem::path folder);

  std::string address_;
  std::filesystem::path folder_;
};

}  // namespace puna::hub
