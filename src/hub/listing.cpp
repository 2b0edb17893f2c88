#include "hub/listing.h"

#include <fmt/format.h>
#include <simdjson.h>

#include "base/error.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/strings.h"
#include "hub/checksum.h"

namespace puna::hub {
namespace {

using simdjson::dom::element;

/// Calls `read` with the parsed text. Whatever is missing or of another type fails.
template <typename Reader>
auto read_json(const std::string& text, std::string_view source, Reader read) {
  try {
    simdjson::dom::parser parser;
    return read(element(parser.parse(text)));
  } catch (const simdjson::simdjson_error& error) {
    fail("{} should describe a repository in JSON, but gave {}: {}", source, quote(text), error.what());
  }
}

std::string optional_text(element object, std::string_view pointer) {
  std::string_view text;
  return object.at_pointer(pointer).get(text) == simdjson::SUCCESS ? std::string(text) : "";
}

void add_file(FileList& files, std::string_view name, ListedFile file) {
  constexpr uint64_t largest_file = uint64_t{1} << 44;  // so that no sum of sizes overflows
  if (!stays_inside_folder(name) || file.size > largest_file) {
    log::warning("ignoring the repository's file {}, whose name or size is not safe", quote(name));
    return;
  }
  files[std::string(name)] = std::move(file);
}

/// A safe name has no backslash and no control character.
std::string escape_name(std::string_view name) { return fmt::format("{}", fmt::join(split(name, '"'), R"(\")")); }

}  // namespace

bool ListedFile::has_valid_hash() const {
  return is_hash(git_hash, sha1_digits) && (lfs_hash.empty() || is_hash(lfs_hash, sha256_digits));
}

std::string parse_commit(const std::string& model_information, std::string_view source) {
  std::string commit =
      read_json(model_information, source, [](element root) { return std::string(root["sha"].get_string().value()); });
  if (!is_hash(commit, sha1_digits)) fail("{} should name a commit, but gave {}", source, quote(commit));
  return commit;
}

FileList parse_tree_page(const std::string& page, std::string_view source) {
  return read_json(page, source, [](element root) {
    FileList files;
    for (const element entry : simdjson::dom::array(root)) {
      if (optional_text(entry, "/type") != "file") continue;
      add_file(files, entry["path"],
               {.size = entry["size"],
                .git_hash = optional_text(entry, "/oid"),
                .lfs_hash = optional_text(entry, "/lfs/oid"),
                .xet_hash = optional_text(entry, "/xetHash")});
    }
    return files;
  });
}

FileList parse_saved_tree(const std::string& text, std::string_view source) {
  return read_json(text, source, [&](element root) {
    const int64_t version = root["format_version"];
    if (version != 1) fail("{} should have the format version 1, but has {}", source, version);
    FileList files;
    for (const auto [name, entry] : simdjson::dom::object(root["files"])) {
      add_file(files, name,
               {.size = entry["size"],
                .git_hash = optional_text(entry, "/blob_id"),
                .lfs_hash = optional_text(entry, "/lfs_sha256"),
                .xet_hash = optional_text(entry, "/xet_hash")});
    }
    return files;
  });
}

std::string format_saved_tree(const FileList& files) {
  std::string text = R"({"format_version": 1, "files": {)";
  const char* separator = "\n";
  for (const auto& [name, file] : files) {
    text += fmt::format(R"({} "{}": {{"size": {}, "blob_id": "{}")", separator, escape_name(name), file.size,
                        file.git_hash);
    if (!file.lfs_hash.empty())
      text += fmt::format(R"(, "lfs_sha256": "{}", "lfs_size": {})", file.lfs_hash, file.size);
    if (is_hash(file.xet_hash, sha256_digits)) text += fmt::format(R"(, "xet_hash": "{}")", file.xet_hash);
    text += "}";
    separator = ",\n";
  }
  return text + "\n}}\n";
}

}  // namespace puna::hub
