#include "hub/reference.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"
#include "hub/environment.h"
#include "hub/url.h"

namespace puna::hub {
namespace {

/// Two dashes stand for the slash in the cache, so no name has them.
bool is_name(std::string_view name) {
  constexpr size_t longest = 96;
  return !name.empty() && name.size() <= longest && !name.starts_with('.') && !name.starts_with('-') &&
         lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos &&
         name.find("--") == std::string_view::npos && name.find("..") == std::string_view::npos;
}

}  // namespace

std::string Reference::describe() const {
  return type.empty() && file.empty() ? repository : fmt::format("{}:{}{}", repository, type, file);
}

bool is_reference(std::string_view text) {
  const std::vector<std::string_view> names = split(text.substr(0, text.find(':')), '/');
  return names.size() == 2 && std::ranges::all_of(names, is_name) && !text.ends_with(':');
}

Reference parse_reference(std::string_view text, std::string_view file) {
  if (!is_reference(text)) fail_usage("expected org/repo or org/repo:TYPE, but found {}", quote(text));
  const size_t colon = text.find(':');
  Reference reference{.repository = std::string(text.substr(0, colon)), .file = std::string(file)};
  if (colon != std::string_view::npos && file.empty()) {
    const std::string name = lower_case(text);
    (name.ends_with(".gguf") || name.ends_with(":config.json") ? reference.file : reference.type) =
        text.substr(colon + 1);
  }
  return reference;
}

std::optional<Reference> reference_in_url(std::string_view url) {
  const std::string hub = public_part(endpoint()) + "/";
  const std::string address = public_part(url);
  if (!address.starts_with(hub)) return std::nullopt;
  const std::string path = unescape(address.substr(hub.size()));
  const std::string repository = path.substr(0, path.find('/', path.find('/') + 1));
  if (!is_reference(repository)) return std::nullopt;
  const std::string_view rest = std::string_view(path).substr(repository.size());
  if (rest.empty() || rest == "/" || rest == "/tree/main") return parse_reference(repository);
  // The second form is the file's page, which is what a browser shows and people copy.
  for (const std::string_view start : {"/resolve/main/", "/blob/main/"}) {
    if (rest.starts_with(start)) return parse_reference(repository, rest.substr(start.size()));
  }
  return std::nullopt;
}

}  // namespace puna::hub
