#include "support/support.h"

#include <cstdlib>
#include <fstream>

#include "base/error.h"

namespace puna::testing {

std::filesystem::path test_file(std::string_view relative) {
  // A bundle of tests runs far from where it was built.
  const char* moved = std::getenv("PUNA_SOURCE_FOLDER");
  return std::filesystem::path(moved == nullptr ? PUNA_SOURCE_FOLDER : moved) / "tests" / relative;
}

std::filesystem::path outside_file(std::string_view relative) {
  return std::filesystem::path(PUNA_SOURCE_FOLDER).parent_path() / "shared" / "data" / relative;
}

::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view expected) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(expected) != std::string_view::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "expected \"" << expected << "\" in: " << error.what();
  }
  return ::testing::AssertionFailure() << "no error; expected \"" << expected << "\"";
}

TemporaryFolder::TemporaryFolder() {
  // The space keeps every test honest about paths as users really have them.
  std::string pattern = std::filesystem::temp_directory_path() / "puna test XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail_with_errno("cannot create {}", pattern);
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryFolder::write(std::string_view relative, std::string_view contents) const {
  std::filesystem::path file = path_ / relative;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << contents;
  return file;
}

}  // namespace puna::testing
