#include "models/import_modules.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/files.h"
#include "base/folders.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"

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

Checkpoint read_projection(const std::filesystem::path& folder) {
  Checkpoint projection = open_safetensors_folder(folder);
  // Only a linear one can come before the pooling.
  const auto activation = projection.metadata.get<std::string>("activation_function", "Tanh");
  if (!activation.ends_with("Identity"))
    fail("{}: the activation {} is not supported; it should be Identity", folder.string(), quote(activation));
  if (!projection.tensors.contains("linear.weight") ||
      projection.tensors.size() != 1 + projection.tensors.count("linear.bias"))
    fail("{}: the tensors should be linear.weight, and perhaps linear.bias", folder.string());
  return projection;
}

}  // namespace

Modules import_modules(const std::filesystem::path& folder) {
  const std::optional<std::filesystem::path> path = find_in_folder(folder, "modules.json");
  if (!path) return {};
  const Metadata modules =
      parse_json_settings(R"({"modules": )" + read_text_file(*path, most_module_list_bytes) + "}", path->string());
  Modules result;
  bool is_normalized = false;
  for (size_t index = 0; const auto type = modules.find<std::string>(fmt::format("modules.{}.type", index)); ++index) {
    const auto name = modules.get<std::string>(fmt::format("modules.{}.path", index), "");
    if (type->ends_with(".Pooling") && stays_inside_folder(name)) {
      result.pooling = read_module(folder / name / "config.json");
    } else if (type->ends_with(".Dense") && stays_inside_folder(name) && !is_normalized &&
               result.projections.size() < 2) {
      result.projections.push_back(read_projection(folder / name));
    } else if (type->ends_with(".Normalize")) {
      is_normalized = true;
    } else if (!type->ends_with(".Transformer")) {
      fail("{}: the module {} in {} is not supported", path->string(), quote(*type), quote(name));
    }
  }
  return result;
}

void add_projections(const Modules& modules, Checkpoint& model) {
  const auto architecture = model.metadata.get<std::string>("general.architecture");
  for (size_t number = 2; const Checkpoint& projection : modules.projections) {
    for (const auto& [name, tensor] : projection.tensors) {
      Tensor renamed = tensor;
      renamed.name = fmt::format("dense_{}{}", number, name.substr(name.find('.')));
      model.tensors.emplace(renamed.name, renamed);
    }
    const Tensor& weight = projection.tensors.at("linear.weight");
    model.metadata.set(fmt::format("{}.dense_{}_feat_in", architecture, number),
                       static_cast<uint32_t>(weight.columns()));
    model.metadata.set(fmt::format("{}.dense_{}_feat_out", architecture, number++),
                       static_cast<uint32_t>(weight.rows()));
  }
}

}  // namespace puna
