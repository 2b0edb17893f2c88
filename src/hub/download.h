#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "hub/http.h"

/// A download grows as DESTINATION.incomplete, continues from there after any failure, and gets its name only when it
/// is whole. The caller holds a lock on the destination.
namespace puna::hub {

constexpr const char* partial_ending = ".incomplete";
constexpr const char* version_ending = ".version";  // of the file that keeps another's ETag or date

struct Download {
  HttpRequest request;
  std::filesystem::path destination;
  std::string label;  // for messages
};

/// A file whose size and hash are known. One that differs is deleted.
void download_checked(const Download& download, uint64_t size, std::string_view hash);

/// A GGUF file of which nothing else is known. The server's ETag or date tells whether a partial file can be continued,
/// and whether an existing destination is still current.
void download_gguf(const Download& download);

/// Fails unless the folder's disk can take so many more bytes.
void check_free_space(const std::filesystem::path& folder, uint64_t bytes, std::string_view label);

std::filesystem::path partial_path(const std::filesystem::path& destination);

}  // namespace puna::hub
