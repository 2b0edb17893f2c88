#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/folders.h"
#include "base/log.h"

namespace puna {
namespace {

int take_lock(const std::filesystem::path& path, std::string_view subject) {
  make_folder(path.parent_path());
  while (true) {
    const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0) fail_with_errno("cannot create {}", path.string());
    int result = flock(descriptor, LOCK_EX | LOCK_NB);
    if (result != 0 && errno == EWOULDBLOCK) {
      log::info("waiting for another process that is working on {}", subject);
      result = flock(descriptor, LOCK_EX);
    }
    const int reason = errno;
    // A holder may delete the file as it leaves, and a lock on a deleted file excludes nobody.
    struct stat status{};
    if (result == 0 && fstat(descriptor, &status) == 0 && status.st_nlink > 0) return descriptor;
    close(descriptor);
    if (result != 0) fail("cannot lock {}: {}", path.string(), describe_errno(reason));
  }
}

}  // namespace

FileLock::FileLock(const std::filesystem::path& path, std::string_view subject)
    : descriptor_(take_lock(path, subject)) {}

FileLock::~FileLock() { close(descriptor_); }

}  // namespace puna
