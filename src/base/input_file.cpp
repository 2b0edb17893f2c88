#include "base/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace puna {

InputFile InputFile::open(const std::filesystem::path& path) {
  const bool is_standard = path == "-";
  const int descriptor =
      is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with_errno("cannot open {}", path.string());
  return {is_standard ? "standard input" : path.string(), descriptor};
}

InputFile InputFile::temporary(std::string name, std::string_view bytes, InputFile* rest) {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  std::string path = folder / "puna-XXXXXX";
  InputFile file(std::move(name), mkostemp(path.data(), O_CLOEXEC));
  if (file.descriptor_ < 0) fail_with_errno("cannot make a file in {}", folder.string());
  unlink(path.c_str());
  std::string buffer(size_t{1} << 16, '\0');
  for (off_t offset = 0;;) {
    if (bytes.empty() && rest != nullptr) bytes = {buffer.data(), rest->read(buffer)};
    if (bytes.empty()) return file;
    const ssize_t count = pwrite(file.descriptor_, bytes.data(), bytes.size(), offset);
    if (count < 0) fail_with_errno("cannot copy {} to {}", file.name_, folder.string());
    bytes.remove_prefix(static_cast<size_t>(count));
    offset += count;
  }
}

InputFile::InputFile(InputFile&& other) noexcept
    : name_(std::move(other.name_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

InputFile& InputFile::operator=(InputFile other) noexcept {
  std::swap(name_, other.name_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

InputFile::~InputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::optional<uint64_t> InputFile::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

size_t InputFile::read(std::span<char> into, std::optional<uint64_t> offset) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = offset
                              ? pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(*offset + done))
                              : ::read(descriptor_, &into[done], into.size() - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_with_errno("cannot read {}", name_);
    if (count > 0) done += static_cast<size_t>(count);
  }
  return done;
}

}  // namespace puna
