#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

/// Hashes are lower-case hexadecimal, so their length tells their kind.
namespace puna::hub {

constexpr size_t sha1_digits = 40;
constexpr size_t sha256_digits = 64;

bool is_hash(std::string_view text, size_t digits);
std::string sha256(std::string_view text);
/// With `sha256_digits`, the SHA-256 of the contents, as Git LFS names a file. With `sha1_digits`, git's id of the
/// blob. `label` names the file in the progress bar.
std::string hash_file(const std::filesystem::path& path, size_t digits, std::string_view label);

}  // namespace puna::hub
