#include "base/partial_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/error.h"

namespace puna {

PartialFile::PartialFile(std::filesystem::path path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666)) {
  if (descriptor_ < 0) fail_with_errno("cannot write {}", path_.string());
  size_ = static_cast<uint64_t>(lseek(descriptor_, 0, SEEK_END));
}

PartialFile::~PartialFile() {
  close(descriptor_);
  if (size_ == 0) unlink(path_.c_str());
}

void PartialFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0) fail_with_errno("cannot write {}", path_.string());
    bytes.remove_prefix(static_cast<size_t>(count));
    size_ += static_cast<uint64_t>(count);
  }
}

void PartialFile::clear() {
  if (ftruncate(descriptor_, 0) != 0) fail_with_errno("cannot write {}", path_.string());
  size_ = 0;
}

void PartialFile::commit(const std::filesystem::path& destination) {
  if (fsync(descriptor_) != 0 || std::rename(path_.c_str(), destination.c_str()) != 0) {
    fail_with_errno("cannot write {}", destination.string());
  }
}

}  // namespace puna
