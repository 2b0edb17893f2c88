#include "hub/remote_repository.h"

#include <utility>

#include "base/strings.h"
#include "base/units.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/url.h"

namespace puna::hub {
namespace {

constexpr size_t largest_answer = size_t{32} << 20;
constexpr size_t most_pages = 100;  // of 1,000 files

/// The query of the next page, or nothing. A mirror passes on links to the hub itself, and the token must not follow a
/// link elsewhere, so the rest of the address is not used.
std::string next_query(std::string_view links) {
  for (const std::string_view link : split(links, '<')) {
    const std::string_view url = link.substr(0, link.find('>'));
    const size_t query = url.find('?');
    if (link.find(R"(rel="next")") != std::string_view::npos && query != std::string_view::npos) {
      return std::string(url.substr(query));
    }
  }
  return "";
}

}  // namespace

RemoteRepository::RemoteRepository(std::string name, const HubOptions& options)
    : name_(std::move(name)), endpoint_(endpoint()), headers_(authorization(options)) {}

Listing RemoteRepository::fetch_listing() const {
  const std::string model = fmt::format("{}/api/models/{}", endpoint_, name_);
  HttpResponse response;
  Listing listing{.commit = parse_commit(fetch_text(model + "/revision/main", response), public_part(model))};
  const std::string tree = fmt::format("{}/tree/{}", model, listing.commit);
  std::string query = "?recursive=true&expand=false";
  for (size_t page = 0; !query.empty(); ++page) {
    if (page == most_pages) fail("the list of files in {} has more than {} pages", name_, most_pages);
    listing.files.merge(parse_tree_page(fetch_text(tree + query, response), public_part(tree)));
    query = next_query(response.header("link"));
  }
  return listing;
}

void RemoteRepository::download(const Listing& listing, const std::string& file,
                                const std::filesystem::path& destination) const {
  const std::string url = fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, listing.commit, escape_path(file));
  const ListedFile& listed = listing.files.at(file);
  try {
    download_checked({{url, headers_}, destination, file}, listed.size, listed.hash());
  } catch (const HttpError& error) {
    fail_with_advice(error);
  }
}

std::string RemoteRepository::fetch_text(const std::string& url, HttpResponse& response) const {
  std::string text;
  const auto start = [&](const HttpResponse& started) {
    response = started;
    return true;
  };
  const auto receive = [&](std::string_view bytes) {
    text += bytes;
    if (text.size() > largest_answer) fail("{} sent more than {}", public_part(url), format_bytes(largest_answer));
  };
  try {
    http_get({url, headers_}, {start, receive});
  } catch (const HttpError& error) {
    fail_with_advice(error);
  }
  return text;
}

/// The hub answers 401 for a repository that does not exist too, so as not to reveal private ones.
void RemoteRepository::fail_with_advice(const HttpError& error) const {
  if (error.status() != 401 && error.status() != 403 && error.status() != 404) throw error;
  fail("{}; check the name {}, and if it is private or gated, {}", error.what(), name_,
       headers_.empty() ? "set HF_TOKEN" : "that your token has access to it");
}

}  // namespace puna::hub
