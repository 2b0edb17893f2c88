#include "base/folders.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

namespace puna {

namespace fs = std::filesystem;

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail("cannot list {}: {}", folder.string(), error.message());
  }
  std::ranges::sort(entries);
  return entries;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail("cannot create the folder {}: {}", folder.string(), error.message());
}

void write_text_file(const fs::path& path, std::string_view text) {
  make_folder(path.parent_path());
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

std::optional<fs::path> find_in_folder(const fs::path& folder, std::string_view name) {
  std::error_code ignored;
  if (fs::exists(folder / name, ignored)) return folder / name;
  for (const fs::path& entry : list_folder(folder)) {
    if (lower_case(entry.filename().string()) == lower_case(name)) return entry;
  }
  return std::nullopt;
}

bool stays_inside_folder(std::string_view name) {
  const auto is_unsafe_letter = [](unsigned char letter) { return letter < ' ' || letter == 0x7f || letter == '\\'; };
  const auto is_unsafe_part = [](std::string_view part) { return part.empty() || part == "." || part == ".."; };
  return std::ranges::none_of(name, is_unsafe_letter) && std::ranges::none_of(split(name, '/'), is_unsafe_part);
}

}  // namespace puna
