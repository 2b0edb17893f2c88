#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include <gtest/gtest.h>

namespace puna::testing {

/// A path below the project's tests/ folder.
std::filesystem::path test_file(std::string_view relative);

/// A path below the outside test data beside the checkout. A test skips when it does not exist.
std::filesystem::path outside_file(std::string_view relative);

/// Succeeds when `action` throws a puna::Error whose message holds `expected`.
::testing::AssertionResult fails_with(const std::function<void()>& action, std::string_view expected);

/// A fresh folder that is removed with everything in it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }
  /// Writes a file, making its folders, and returns its path.
  std::filesystem::path write(std::string_view relative, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace puna::testing
