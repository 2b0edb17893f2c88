#include "server/web_page.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/strings.h"
#include "server/embedded_files.h"

namespace puna::server {
namespace {

namespace fs = std::filesystem;

/// A file is read whole, while every other connection waits.
constexpr size_t most_file_bytes = size_t{16} << 20;

constexpr std::string_view page_policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types dompurify";

constexpr auto content_types = std::to_array<std::pair<std::string_view, std::string_view>>({
    {".html", "text/html; charset=utf-8"},
    {".htm", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".mjs", "text/javascript; charset=utf-8"},
    {".txt", "text/plain; charset=utf-8"},
    {".md", "text/markdown; charset=utf-8"},
    {".json", "application/json"},
    {".map", "application/json"},
    {".webmanifest", "application/manifest+json"},
    {".xml", "application/xml"},
    {".wasm", "application/wasm"},
    {".pdf", "application/pdf"},
    {".svg", "image/svg+xml"},
    {".png", "image/png"},
    {".jpg", "image/jpeg"},
    {".jpeg", "image/jpeg"},
    {".gif", "image/gif"},
    {".webp", "image/webp"},
    {".avif", "image/avif"},
    {".ico", "image/x-icon"},
    {".woff", "font/woff"},
    {".woff2", "font/woff2"},
    {".ttf", "font/ttf"},
    {".otf", "font/otf"},
    {".mp3", "audio/mpeg"},
    {".wav", "audio/wav"},
    {".ogg", "audio/ogg"},
    {".mp4", "video/mp4"},
    {".webm", "video/webm"},
});

Response file_response(const fs::path& name, std::string bytes) {
  const std::string ending = lower_case(name.extension().string());
  const auto type = std::ranges::find_if(content_types, [&](const auto& entry) { return entry.first == ending; });
  return {.body = std::move(bytes),
          .content_type = std::string(type == content_types.end() ? "application/octet-stream" : type->second),
          .headers = {{"Cache-Control", "no-cache"}, {"X-Content-Type-Options", "nosniff"}}};
}

std::optional<Response> find_embedded(const PageOptions& options, std::string_view name) {
  if (name == "ui-config.json") return file_response(name, options.settings.empty() ? "{}" : options.settings);
  const std::span<const EmbeddedFile> files = embedded_files();
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  if (file == files.end()) return std::nullopt;
  Response response = file_response(name, std::string(file->bytes));
  response.headers.emplace_back("Content-Security-Policy", page_policy);
  response.headers.emplace_back("Referrer-Policy", "same-origin");
  return response;
}

/// True of "..", and of what is not meant for visitors, such as .git and .env.
bool has_hidden_part(const fs::path& path) {
  return std::ranges::any_of(path, [](const fs::path& part) { return part.string().starts_with('.'); });
}

std::optional<Response> find_in_folder(const fs::path& folder, const Request& request, std::string_view name) {
  if (name.find('\0') != std::string_view::npos || fs::path(name).has_root_path() || has_hidden_part(name))
    return std::nullopt;
  std::error_code error;
  const fs::path root = fs::canonical(folder, error);
  if (error) return std::nullopt;
  // A link may lead out of the folder.
  const fs::path path = fs::canonical(root / name, error);
  if (error || has_hidden_part(path.lexically_relative(root))) return std::nullopt;
  // The target as it came, since the decoded name may have line breaks.
  const std::string address = request.target.substr(0, request.target.find('?'));
  if (fs::is_directory(path, error) && !address.ends_with('/')) {
    return Response{.status = 302,
                    .content_type = "text/plain",
                    .headers = {{"Location", fmt::format("./{}/", address.substr(address.rfind('/') + 1))}}};
  }
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  try {
    return file_response(name, read_file(path, most_file_bytes));
  } catch (const Error& failure) {
    log::warning("--path: {}", failure.what());
    return Response{.status = 500,
                    .body = "The file is too large or cannot be read; the server's log says which.\n",
                    .content_type = "text/plain"};
  }
}

}  // namespace

std::optional<Response> find_page_file(const PageOptions& options, const Request& request, std::string_view path) {
  if (!options.is_served) return std::nullopt;
  const std::string name = fmt::format("{}{}", path.substr(1), path.ends_with('/') ? "index.html" : "");
  return options.folder.empty() ? find_embedded(options, name) : find_in_folder(options.folder, request, name);
}

}  // namespace puna::server
