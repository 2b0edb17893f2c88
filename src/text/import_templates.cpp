#include "text/import_templates.h"

#include <map>

#include <fmt/core.h>

#include "base/files.h"
#include "formats/json_settings.h"

namespace puna {
namespace {

constexpr size_t largest_template = size_t{16} << 20;

using Templates = std::map<std::string, std::string>;

Templates from_settings(const Metadata& settings) {
  Templates templates;
  const auto single = settings.entries().find("chat_template");
  if (single != settings.entries().end() && std::holds_alternative<std::string>(single->second)) {
    templates["default"] = std::get<std::string>(single->second);
  }
  for (size_t index = 0; const auto name = settings.find<std::string>(fmt::format("chat_template.{}.name", index));
       ++index) {
    templates[*name] = settings.get<std::string>(fmt::format("chat_template.{}.template", index));
  }
  return templates;
}

Templates from_files(const std::filesystem::path& folder) {
  Templates templates;
  if (const auto path = folder / "chat_template.jinja"; exists(path)) {
    templates["default"] = read_text_file(path, largest_template);
  }
  if (const auto others = folder / "additional_chat_templates"; is_directory(others)) {
    for (const std::filesystem::path& path : std::filesystem::directory_iterator(others)) {
      if (path.extension() == ".jinja") templates[path.stem().string()] = read_text_file(path, largest_template);
    }
  }
  return templates;
}

}  // namespace

void import_chat_templates(const std::filesystem::path& folder, const Metadata& config, Metadata& into) {
  Templates templates = from_files(folder);
  templates.merge(from_settings(config));
  if (const auto path = folder / "chat_template.json"; templates.empty() && exists(path)) {
    templates = from_settings(read_json_settings(path));
  }
  std::vector<std::string> names;
  for (auto& [name, source] : templates) {
    if (name != "default") names.push_back(name);
    into.set(name == "default" ? "tokenizer.chat_template" : "tokenizer.chat_template." + name, std::move(source));
  }
  if (!names.empty()) into.set("tokenizer.chat_templates", std::move(names));
}

}  // namespace puna
