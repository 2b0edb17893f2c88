#include "base/files.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"

namespace puna {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

std::string read_all(std::FILE* file, std::string_view name, size_t limit) {
  std::string text;
  std::array<char, 65536> buffer{};
  while (std::feof(file) == 0) {
    const size_t count = std::fread(buffer.data(), 1, buffer.size(), file);
    if (std::ferror(file) != 0) fail_with_errno("cannot read {}", name);
    if (text.size() + count > limit) fail("{} is larger than the limit of {}", name, format_bytes(limit));
    text.append(buffer.data(), count);
  }
  return text;
}

std::string as_text(std::string text, std::string_view name) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) fail("{} is UTF-16; save it as UTF-8", name);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

/// A writer that is killed leaves its temporary file. Its process id proves nothing, since containers and hosts may
/// share a folder, so age decides.
void remove_abandoned_copies(const std::filesystem::path& path) {
  namespace files = std::filesystem;
  const std::string start = path.filename().string() + ".";
  try {
    for (const files::directory_entry& entry : files::directory_iterator(files::absolute(path).parent_path())) {
      const std::string stem = entry.path().stem();
      const bool is_copy = entry.path().extension() == ".partial" && stem.starts_with(start) &&
                           stem.size() > start.size() &&
                           stem.find_first_not_of("0123456789", start.size()) == std::string::npos;
      if (is_copy && entry.last_write_time() < files::file_time_type::clock::now() - std::chrono::hours(1))
        files::remove(entry);
    }
  } catch (const files::filesystem_error& error) {
    log::debug("{}", error.what());
  }
}

}  // namespace

std::string read_file(const std::filesystem::path& path, size_t limit) {
  const std::unique_ptr<std::FILE, FileCloser> file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail_with_errno("cannot open {}", path.string());
  return read_all(file.get(), path.string(), limit);
}

std::string read_text_file(const std::filesystem::path& path, size_t limit) {
  return as_text(read_file(path, limit), path.string());
}

std::string read_standard_input(size_t limit) {
  return as_text(read_all(stdin, "standard input", limit), "standard input");
}

AtomicFile::AtomicFile(std::filesystem::path path)
    : path_(std::move(path)),
      temporary_path_(fmt::format("{}.{}.partial", path_.string(), getpid())),
      file_(std::fopen(temporary_path_.c_str(), "wbe")) {
  if (file_ == nullptr) fail_with_errno("cannot write {}", path_.string());
  remove_abandoned_copies(path_);
}

AtomicFile::~AtomicFile() {
  if (file_ != nullptr) std::fclose(file_);
  unlink(temporary_path_.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file_) != 1) {
    fail_with_errno("cannot write {}", path_.string());
  }
}

void AtomicFile::close() {
  if (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0 || std::fclose(std::exchange(file_, nullptr)) != 0)
    fail_with_errno("cannot write {}", path_.string());
}

void AtomicFile::commit() {
  if (file_ != nullptr) close();
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail_with_errno("cannot write {}", path_.string());
}

}  // namespace puna
