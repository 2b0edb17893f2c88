#pragma once

#include <filesystem>
#include <string_view>

namespace puna {

/// Excludes other processes and threads, Python's `filelock` among them. A process that dies lets go of it.
class FileLock {
 public:
  /// Makes the file and its folders. When it has to wait, it logs that it waits for `subject`.
  FileLock(const std::filesystem::path& path, std::string_view subject);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace puna
