#include <optional>

#include "base/file_lock.h"
#include "formats/shard_name.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/reference.h"
#include "hub/resolve.h"
#include "hub/url.h"
#include "hub/url_cache.h"

namespace puna {
namespace hub {
namespace {

namespace fs = std::filesystem;

/// The addresses of all shards, or of the one file.
std::vector<std::string> shard_urls(const std::string& url) {
  const std::string path = url.substr(0, url.find('?'));
  const std::optional<ShardName> shard = parse_shard_name(path);
  if (!shard || shard->count == 0) return {url};
  std::vector<std::string> urls;
  for (int64_t number = 1; number <= shard->count; ++number) {
    urls.push_back(shard->sibling(number) + url.substr(path.size()));
  }
  return urls;
}

fs::path download_shards(const std::vector<std::string>& urls, const HubOptions& options) {
  const CachedUrl cache(urls[0]);
  for (const std::string& url : urls) {
    const fs::path path = cache.file(url);
    if (fs::exists(path) && (!options.refresh || is_offline(options))) continue;
    if (is_offline(options)) {
      fail("{} is not in the cache, and downloads are off (--offline or HF_HUB_OFFLINE)", public_part(url));
    }
    const FileLock lock(cache.lock_file(), public_part(url));
    if (fs::exists(path) && !options.refresh) continue;
    cache.create();
    const bool is_on_hub = url.starts_with(endpoint() + "/");
    download_gguf({{url, is_on_hub ? authorization(options) : std::vector<std::string>()}, path, public_part(url)});
  }
  return cache.file(urls[0]);
}

}  // namespace
}  // namespace hub

std::filesystem::path resolve_url(std::string_view url, const HubOptions& options) {
  if (!hub::is_url(url))
    fail_usage("expected an address that starts with http:// or https://, but found {}", quote(url));
  if (const std::optional<hub::Reference> reference = hub::reference_in_url(url)) {
    return resolve_repository(reference->describe(), options);
  }
  return hub::download_shards(hub::shard_urls(hub::tidy_url(url)), options);
}

}  // namespace puna
