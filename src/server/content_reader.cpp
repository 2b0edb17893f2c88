#include "server/content_reader.h"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "base/base64.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/strings.h"
#include "hub/http.h"
#include "hub/url.h"
#include "media/image_file.h"

namespace puna::server {
namespace {

namespace fs = std::filesystem;

/// Of all that one request names, which its body's limit does not bound.
constexpr size_t most_request_image_bytes = 4 * most_image_bytes;
constexpr std::chrono::seconds longest_downloads{60};

std::string_view text_of(const Field& part) {
  const std::string_view type = part["type"].text("text");
  if (!type.ends_with("text") && type != "refusal")
    part["type"].refuse(fmt::format("a part of the type {} is not supported here", quote(type)));
  return part[type == "refusal" ? "refusal" : "text"].text();
}

/// OpenAI's chat has image_url.url, its responses image_url, and Anthropic source.data or source.url.
Field find_address(const Field& part) {
  const Field holder = part.any_of({"image_url", "source"});
  const Field address = holder.is(Field::Kind::object) ? holder.any_of({"url", "data"}) : holder;
  if (!address && (part["file_id"] || holder["file_id"]))
    part.refuse("the server stores no files; send the image itself");
  return address;
}

std::string decode_data(std::string_view address) {
  if (lower_case(address.substr(0, 5)) == "data:")
    address.remove_prefix(std::min(address.find(','), address.size() - 1) + 1);
  std::optional<std::string> bytes = decode_base64(address);
  if (!bytes) fail("expected base64 or a data: URL that holds it, found {}", quote(address));
  return std::move(*bytes);
}

}  // namespace

std::string read_text_content(const Field& field) {
  if (!field.is(Field::Kind::array)) return std::string(field.text(""));
  std::vector<std::string_view> texts;
  std::ranges::transform(field.items(), std::back_inserter(texts), text_of);
  return fmt::format("{}", fmt::join(texts, "\n"));
}

void ContentReader::add_content(Message& message, const Field& content) {
  if (!content.is(Field::Kind::array)) {
    message.content += content.text("");
    return;
  }
  for (const Field& part : content.items()) add_part(message, part);
}

void ContentReader::add_part(Message& message, const Field& part) {
  const std::string_view type = part["type"].text("text");
  if (type == "image_url" || type == "input_image" || type == "image")
    return add_image(message, part, find_address(part));
  const bool follows_text = message.content.size() > (message.images.empty() ? 0 : message.images.back().offset);
  message.content.append(follows_text ? "\n" : "").append(text_of(part));
}

void ContentReader::add_image(Message& message, const Field& part, const Field& field) {
  const Field culprit = part.is(Field::Kind::object) ? part["type"] : part;
  if (service_.model().projector() == nullptr) culprit.refuse(no_sight);
  if (!message.is_literal()) culprit.refuse("only a user's message or a tool's result may have an image");
  const std::string_view address = field.text();
  constexpr std::string_view file_scheme = "file://";
  try {
    std::string bytes = hub::is_url(address)               ? fetch(address)
                        : address.starts_with(file_scheme) ? read_local_file(address.substr(file_scheme.size()))
                                                           : decode_data(address);
    image_bytes_ += bytes.size();
    if (image_bytes_ > most_request_image_bytes)
      fail("the images of a request may have {} in all", format_bytes(most_request_image_bytes));
    message.images.push_back(
        {message.content.size(), std::make_shared<const ImageFile>(part.name(), std::move(bytes))});
  } catch (const Error& error) {
    field.refuse(error.what());
  }
}

std::string ContentReader::fetch(std::string_view address) const {
  if (!service_.options().fetches_media)
    fail("the server downloads images only when it is started with --media-urls; send this one as base64");
  const auto left =
      std::chrono::ceil<std::chrono::seconds>(started_ + longest_downloads - std::chrono::steady_clock::now());
  if (left.count() <= 0) fail("the images of a request may take {} seconds to download", longest_downloads.count());
  std::string bytes;
  const auto receive = [&](std::string_view more) {
    if (bytes.size() + more.size() > most_image_bytes)
      fail("it is larger than the limit of {}", format_bytes(most_image_bytes));
    bytes += more;
  };
  hub::http_get({.url = hub::tidy_url(address), .most_seconds = left.count()},
                {[](const hub::HttpResponse& /*response*/) { return true; }, receive});
  return bytes;
}

std::string ContentReader::read_local_file(std::string_view name) const {
  const fs::path& folder = service_.options().media_folder;
  if (folder.empty())
    fail("the server reads images only from the folder that --media-path names; send this one as base64");
  // A link may lead out of the folder. The answer is the same whatever lies there.
  std::error_code error;
  const std::string relative = hub::unescape(name);
  const fs::path path = stays_inside_folder(relative) ? fs::canonical(folder / relative, error) : fs::path();
  const bool is_inside = stays_inside_folder(path.lexically_relative(fs::canonical(folder, error)).string());
  if (!is_inside || !fs::is_regular_file(path, error))
    fail("the folder of --media-path has no file {}", quote(relative));
  return read_file(path, most_image_bytes);
}

}  // namespace puna::server
