#include "models/import_pooling.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "formats/json_settings.h"

namespace puna {
namespace {

constexpr size_t most_module_list_bytes = size_t{1} << 20;

/// Newer files name the mode. Older ones have a switch for each.
std::string mode_of(const Metadata& config) {
  if (const auto mode = config.find<std::string>("pooling_mode")) return *mode;
  constexpr std::string_view prefix = "pooling_mode_";
  std::vector<std::string> modes;
  for (const auto& [key, value] : config.entries()) {
    if (key.starts_with(prefix) && config.get<bool>(key)) modes.push_back(key.substr(prefix.size()));
  }
  return fmt::format("{}", fmt::join(modes, " and "));
}

Pooling read_module(const std::filesystem::path& path) {
  const std::string mode = mode_of(read_json_settings(path));
  if (mode == "mean" || mode == "mean_tokens") return Pooling::mean;
  if (mode == "cls" || mode == "cls_token") return Pooling::first;
  if (mode == "lasttoken") return Pooling::last;
  fail("{}: the pooling mode should be mean, cls or lasttoken, but is {}", path.string(), quote(mode));
}

}  // namespace

Pooling import_pooling(const std::filesystem::path& folder) {
  const std::optional<std::filesystem::path> path = find_in_folder(folder, "modules.json");
  if (!path) return Pooling::none;
  const Metadata modules =
      parse_json_settings(R"({"modules": )" + read_text_file(*path, most_module_list_bytes) + "}", path->string());
  Pooling pooling = Pooling::none;
  for (size_t index = 0; const auto type = modules.find<std::string>(fmt::format("modules.{}.type", index)); ++index) {
    const auto name = modules.get<std::string>(fmt::format("modules.{}.path", index), "");
    if (type->ends_with(".Pooling") && stays_inside_folder(name)) {
      pooling = read_module(folder / name / "config.json");
    } else if (!type->ends_with(".Transformer") && !type->ends_with(".Normalize")) {
      fail("{}: the module {} in {} is not supported", path->string(), quote(*type), quote(name));
    }
  }
  return pooling;
}

}  // namespace puna
