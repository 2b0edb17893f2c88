#include "hub/environment.h"

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"
#include "hub/url.h"

namespace puna::hub {
namespace {

namespace fs = std::filesystem;

fs::path home_folder() {
  const std::optional<std::string> home = environment_variable("HOME");
  if (!home) fail("there is no place for downloads: set HOME or HF_HOME");
  return *home;
}

/// Service files and Dockerfiles leave a leading ~ as it is, and huggingface_hub expands it.
std::optional<fs::path> path_variable(const std::string& name) {
  const std::optional<std::string> value = environment_variable(name);
  if (value && value->starts_with("~/")) return home_folder() / value->substr(2);
  return value;
}

fs::path hugging_face_home() {
  if (const auto folder = path_variable("HF_HOME")) return *folder;
  if (const auto folder = path_variable("XDG_CACHE_HOME")) return *folder / "huggingface";
  return home_folder() / ".cache" / "huggingface";
}

std::string find_token(const HubOptions& options) {
  constexpr size_t largest_file = 65536;
  if (!options.token.empty()) return options.token;
  if (const auto token = environment_variable("HF_TOKEN")) return *token;
  std::optional<fs::path> file = path_variable("HF_TOKEN_PATH");
  if (!file) file = hugging_face_home() / "token";
  return fs::exists(*file) ? read_text_file(*file, largest_file) : "";
}

}  // namespace

fs::path cache_folder() {
  for (const char* name : {"LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto folder = path_variable(name)) return *folder;
  }
  return hugging_face_home() / "hub";
}

fs::path url_cache_folder() {
  const std::optional<fs::path> assets = path_variable("HF_ASSETS_CACHE");
  return (assets ? *assets : hugging_face_home() / "assets") / "puna" / "downloads";
}

std::optional<fs::path> flat_cache_folder() {
  if (auto folder = path_variable("LLAMA_CACHE")) return folder;
  if (const auto folder = path_variable("XDG_CACHE_HOME")) return *folder / "llama.cpp";
  if (const auto folder = path_variable("HOME")) return *folder / ".cache" / "llama.cpp";
  return std::nullopt;
}

std::string endpoint() {
  for (const char* name : {"MODEL_ENDPOINT", "HF_ENDPOINT"}) {
    const std::optional<std::string> address = environment_variable(name);
    if (!address) continue;
    if (!is_url(*address)) fail("{} should start with http:// or https://, but is {}", name, quote(*address));
    return address->substr(0, address->find_last_not_of('/') + 1);
  }
  return "https://huggingface.co";
}

std::vector<std::string> authorization(const HubOptions& options) {
  const std::string token(trim(find_token(options)));
  if (token.empty()) return {};
  if (std::ranges::any_of(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; })) {
    fail("the Hugging Face token should be one word of ASCII, but has a space, a line break or another character");
  }
  return {"Authorization: Bearer " + token};
}

bool is_offline(const HubOptions& options) {
  const std::string value = lower_case(environment_variable("HF_HUB_OFFLINE").value_or(""));
  return options.offline || value == "1" || value == "on" || value == "yes" || value == "true";
}

}  // namespace puna::hub
