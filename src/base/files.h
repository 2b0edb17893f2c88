#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace puna {

/// The bytes of a file or a named pipe. Fails past `limit` bytes.
std::string read_file(const std::filesystem::path& path, size_t limit);
/// The same without a leading UTF-8 byte-order mark.
std::string read_text_file(const std::filesystem::path& path, size_t limit);
/// The same for standard input, to its end.
std::string read_standard_input(size_t limit);

/// A file that appears under its name, whole, on commit(), and otherwise leaves nothing behind.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Ends the writing, so that all that is left to `commit` is the name.
  void close();
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_path_;
  std::FILE* file_ = nullptr;
};

}  // namespace puna
