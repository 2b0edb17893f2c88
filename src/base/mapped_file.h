#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

namespace puna {

/// A whole regular file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return bytes_; }
  /// Takes a range out of resident memory. It stays readable, from the page cache.
  void release(size_t offset, size_t size) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace puna
