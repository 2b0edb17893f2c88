#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

namespace puna {

/// The entries of a folder, sorted. None when it does not exist.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// Makes a folder and its parents, unless it exists.
void make_folder(const std::filesystem::path& folder);

/// Replaces a small file, whole or not at all, and makes its folder if need be.
void write_text_file(const std::filesystem::path& path, std::string_view text);

/// The entry of this name, or else one that differs only in letter case.
std::optional<std::filesystem::path> find_in_folder(const std::filesystem::path& folder, std::string_view name);

/// Whether a relative name from an untrusted source, such as "a/b.gguf", is safe to append to a folder and to print.
bool stays_inside_folder(std::string_view name);

}  // namespace puna
