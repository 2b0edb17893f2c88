#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace puna {

/// A file that grows over one run or several. Whatever was appended stays when the process fails or is killed.
class PartialFile {
 public:
  /// Continues the file if it exists.
  explicit PartialFile(std::filesystem::path path);
  /// Leaves no empty file behind.
  ~PartialFile();
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void clear();
  /// Gives the file its final name, once its bytes are on the disk.
  void commit(const std::filesystem::path& destination);

 private:
  std::filesystem::path path_;
  int descriptor_;
  uint64_t size_;
};

}  // namespace puna
