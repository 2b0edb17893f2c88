#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace puna {

/// An open file or pipe that is read in pieces.
class InputFile {
 public:
  /// "-" is standard input.
  static InputFile open(const std::filesystem::path& path);
  /// A file with no name on the disk, which starts with these bytes and has all that is left of any `rest`.
  static InputFile temporary(std::string name, std::string_view bytes, InputFile* rest = nullptr);

  /// Takes the descriptor over. The name is for messages.
  InputFile(std::string name, int descriptor) : name_(std::move(name)), descriptor_(descriptor) {}
  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile other) noexcept;
  ~InputFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  /// Nothing for a pipe.
  std::optional<uint64_t> size() const;
  /// Fills the span unless the input ends. A pipe has no offsets, and is read in order.
  size_t read(std::span<char> into, std::optional<uint64_t> offset = {});

 private:
  std::string name_;
  int descriptor_;
};

}  // namespace puna
