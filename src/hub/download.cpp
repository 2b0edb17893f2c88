#include "hub/download.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <optional>
#include <thread>

#include "base/files.h"
#include "base/folders.h"
#include "base/log.h"
#include "base/mapped_file.h"
#include "base/partial_file.h"
#include "base/progress.h"
#include "base/units.h"
#include "formats/gguf_layout.h"
#include "formats/stored_tensors.h"
#include "hub/checksum.h"

namespace puna::hub {
namespace {

namespace fs = std::filesystem;

constexpr int most_fruitless_attempts = 3;
constexpr long range_not_satisfiable = 416;

/// Asks for the bytes that the file lacks, and appends them. `accept` sees the response first, and may decline it.
void fetch_rest(const Download& download, PartialFile& file, std::optional<uint64_t> size,
                const std::function<bool(const HttpResponse&)>& accept) {
  HttpRequest request = download.request;
  if (file.size() > 0) request.headers.push_back(fmt::format("Range: bytes={}-", file.size()));
  std::optional<Progress> progress;
  const auto start = [&](const HttpResponse& response) {
    const std::string range = response.header("content-range");
    if (response.status == 200) {
      file.clear();
    } else if (!range.starts_with(fmt::format("bytes {}-", file.size()))) {
      fail("{}: asked for the bytes from {}, but the server sent {}", download.label, file.size(), quote(range));
    }
    if (!accept(response)) return false;
    const uint64_t left =
        size ? *size - file.size() : std::strtoull(response.header("content-length").c_str(), nullptr, 10);
    check_free_space(file.path().parent_path(), left, download.label);
    log::info("downloading {}{}{}", download.label, left > 0 ? ", " + format_bytes(file.size() + left) : "",
              file.size() > 0 ? ", resuming at " + format_bytes(file.size()) : "");
    progress.emplace(download.label, left > 0 ? file.size() + left : 0, file.size());
    return true;
  };
  const auto receive = [&](std::string_view bytes) {
    if (size && file.size() + bytes.size() > *size) {
      file.clear();
      fail("{} should have {} bytes, but the server sent more", download.label, *size);
    }
    file.append(bytes);
    progress->advance(bytes.size());
  };
  http_get(request, {start, receive});
}

/// A poor connection may break any number of times, as long as the file keeps growing.
void keep_trying(PartialFile& file, const std::function<void()>& attempt) {
  uint64_t furthest = file.size();
  for (int fruitless = 0;;) {
    try {
      attempt();
      return;
    } catch (const HttpError& error) {
      fruitless = file.size() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, file.size());
      const bool must_restart = error.status() == range_not_satisfiable;
      if (fruitless == most_fruitless_attempts || !(error.may_pass() || must_restart)) throw;
      if (must_restart) file.clear();
      log::warning("{}; trying again", error.what());
      std::this_thread::sleep_for(std::chrono::seconds(fruitless));
    }
  }
}

/// The hash of what arrived.
std::string fetch_and_hash(const Download& download, PartialFile& file, uint64_t size, size_t digits) {
  keep_trying(file, [&] {
    if (file.size() < size) fetch_rest(download, file, size, [](const HttpResponse&) { return true; });
    if (file.size() < size) {
      throw HttpError(fmt::format("{} should have {} bytes, but the server sent {}", download.label, size, file.size()),
                      0);
    }
  });
  return hash_file(file.path(), digits, download.label);
}

/// What If-Range takes: a strong ETag or else a date. Empty when the server gives neither.
std::string version_of(const HttpResponse& response) {
  const std::string tag = response.header("etag");
  return tag.starts_with('"') ? tag : response.header("last-modified");
}

fs::path version_path(const fs::path& file) { return file.string() + version_ending; }

std::string read_version(const fs::path& file) {
  constexpr size_t largest_header = size_t{1} << 20;
  return fs::exists(file) && fs::exists(version_path(file)) ? read_text_file(version_path(file), largest_header) : "";
}

void expect_gguf(const Download& download, PartialFile& file) {
  const MappedFile contents(file.path());
  if (std::ranges::equal(contents.bytes().first(std::min(contents.bytes().size(), gguf::magic.size())),
                         std::as_bytes(std::span(gguf::magic)))) {
    return;
  }
  const std::string found = describe_contents(contents.bytes());
  file.clear();
  fail("{}: expected a GGUF file, but it is {}", download.label, found);
}

}  // namespace

void download_checked(const Download& download, uint64_t size, std::string_view hash) {
  PartialFile file(partial_path(download.destination));
  if (file.size() > size) file.clear();
  const bool is_resumed = file.size() > 0;
  std::string found = fetch_and_hash(download, file, size, hash.size());
  if (found != hash && is_resumed) {
    log::warning("the part of {} from an earlier run is damaged; starting over", download.label);
    file.clear();
    found = fetch_and_hash(download, file, size, hash.size());
  }
  if (found != hash) {
    file.clear();
    fail("{} should have the checksum {}, but what the server sent has {}", download.label, hash, found);
  }
  file.commit(download.destination);
}

void download_gguf(const Download& download) {
  PartialFile file(partial_path(download.destination));
  bool is_current = false;
  keep_trying(file, [&] {
    const std::string started_version = read_version(file.path());
    if (started_version.empty()) file.clear();
    Download conditional = download;
    if (file.size() > 0) conditional.request.headers.push_back("If-Range: " + started_version);
    fetch_rest(conditional, file, std::nullopt, [&](const HttpResponse& response) {
      const std::string version = version_of(response);
      if (response.status == 206 && version != started_version) {
        throw HttpError(download.label + " has changed on the server", range_not_satisfiable);
      }
      is_current = !version.empty() && version == read_version(download.destination);
      if (!is_current) write_text_file(version_path(file.path()), version);
      return !is_current;
    });
  });
  if (is_current) return;
  expect_gguf(download, file);
  file.commit(download.destination);
  fs::rename(version_path(file.path()), version_path(download.destination));
}

void check_free_space(const fs::path& folder, uint64_t bytes, std::string_view label) {
  const fs::space_info space = fs::space(folder);
  // Some network file systems report no size at all.
  if (space.capacity > 0 && bytes > space.available) {
    fail("{} needs {}, but the disk of {} has {} free; make room, or set HF_HOME to another disk", label,
         format_bytes(bytes), folder.string(), format_bytes(space.available));
  }
}

fs::path partial_path(const fs::path& destination) { return destination.string() + partial_ending; }

}  // namespace puna::hub
