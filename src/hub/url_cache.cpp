#include "hub/url_cache.h"

#include <utility>

#include "base/files.h"
#include "base/folders.h"
#include "hub/checksum.h"
#include "hub/environment.h"
#include "hub/url.h"

namespace puna::hub {

namespace fs = std::filesystem;

CachedUrl::CachedUrl(std::string address, fs::path folder) : address_(std::move(address)), folder_(std::move(folder)) {}

CachedUrl::CachedUrl(const std::string& url) : CachedUrl(public_part(url), url_cache_folder() / sha256(url)) {}

std::vector<CachedUrl> CachedUrl::all() {
  constexpr size_t longest_address = size_t{8} << 20;
  std::vector<CachedUrl> urls;
  for (const fs::path& folder : list_folder(url_cache_folder())) {
    if (fs::exists(folder / "address")) urls.push_back({read_text_file(folder / "address", longest_address), folder});
  }
  return urls;
}

fs::path CachedUrl::file(const std::string& url) const {
  const std::string path = unescape(public_part(url));
  const std::string name = path.substr(path.rfind('/') + 1);
  return folder_ / "files" / (stays_inside_folder(name) ? name : "model.gguf");
}

void CachedUrl::create() const {
  make_folder(folder_ / "files");
  write_text_file(folder_ / "address", address_);
}

}  // namespace puna::hub
