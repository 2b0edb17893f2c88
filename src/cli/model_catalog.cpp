#include "cli/model_catalog.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"
#include "cli/user_text.h"
#include "hub/catalog.h"
#include "hub/reference.h"
#include "hub/url.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

bool names_one_model(std::string_view flag, const OptionTable& table) {
  const auto options = table.options();
  const auto option = std::ranges::find_if(options, [&](const Option& each) { return each.has_flag(flag); });
  return std::ranges::any_of(std::array{"-m", "-hf", "-mu", "-hff", "-a"},
                             [&](std::string_view own) { return option->has_flag(own); });
}

[[noreturn]] void fail_as_unknown(std::string_view key, const OptionTable& table) {
  std::vector<std::string_view> keys = {"load-on-startup"};
  for (const Option& option : table.options()) {
    for (const std::string_view flag : option.spellings()) keys.push_back(flag.substr(flag.find_first_not_of('-')));
  }
  const std::string suggestion = suggest(key, keys);
  fail_usage("unknown key {}{}", quote(key),
             suggestion.empty() ? "; the keys are those of `puna serve --help`" : suggestion);
}

}  // namespace

ModelCatalog::ModelCatalog(const OptionTable& command_line, ServedOptions base, RouterOptions router)
    : command_line_(command_line), base_(std::move(base)), router_(std::move(router)) {
  if (!router_.folder.empty() && !fs::is_directory(router_.folder))
    fail_usage("--models-dir: {} is not a folder", router_.folder.string());
  read_presets();
}

void ModelCatalog::apply(const PresetSection& section, OptionTable& table, Preset& preset) const {
  // A key may repeat within a section, as its flag may on a command line.
  const OptionTable above = table;
  for (const PresetEntry& entry : section.entries) {
    try {
      std::string key = lower_case(entry.key);
      std::ranges::replace(key, '_', '-');
      const std::string_view flag = table.flag_for_key(entry.key);
      if (key == "load-on-startup") {
        preset.loads_at_start = preset.loads_at_start.value_or(parse_boolean(entry.value));
      } else if (flag.empty() && (key == "dedup-cache-models" || !command_line_.flag_for_key(entry.key).empty())) {
        log::warning_once(fmt::format("ignoring {} in {}: it is not a model's own option", entry.key, router_.presets));
      } else if (flag.empty()) {
        fail_as_unknown(entry.key, table);
      } else if (section.name == "*" && names_one_model(flag, table)) {
        fail_usage("{} belongs in the section of one model", entry.key);
      } else if (!command_line_.is_settled(flag) && !above.is_settled(flag)) {
        table.set(flag, entry.value);
        // Clients see these.
        const bool is_secret = table.flag_for_key("HF_TOKEN") == flag || flag == "--hf-token";
        const std::string shown = is_secret                  ? ""
                                  : hub::is_url(entry.value) ? hub::public_part(entry.value)
                                                             : entry.value;
        preset.arguments.insert(preset.arguments.end(), {std::string(flag), shown});
      }
    } catch (const Error& error) {
      fail_usage("{}, line {}: {}", router_.presets, entry.line, error.what());
    }
  }
}

ModelCatalog::Preset ModelCatalog::make_preset(const PresetSection& section, const PresetSection& common) const {
  Preset preset{section.name, base_};
  OptionTable table("puna serve", "", {});
  add_served_options(table, preset.options);
  apply(section, table, preset);
  if (&section != &common) apply(common, table, preset);
  table.report_accepted();
  return preset;
}

void ModelCatalog::read_presets() {
  const std::vector<PresetSection> sections =
      parse_presets(router_.presets.empty() ? "" : read_user_text(router_.presets), router_.presets);
  std::vector<Preset> presets;
  std::set<std::string> names;
  for (const PresetSection& section : sections) {
    const Preset& preset = presets.emplace_back(make_preset(section, sections.front()));
    const server::ModelSource trial = make_source(preset, nullptr);
    for (const std::string& name : trial.options.names) {
      if (!names.insert(lower_case(name)).second)
        fail_usage("{}: two models are named {}", router_.presets, quote(name));
    }
  }
  presets_ = std::move(presets);
}

size_t ModelCatalog::most_threads() const {
  size_t most = 1;
  for (const Preset& preset : presets_) {
    const CpuOptions& cpu = preset.options.load.hardware.cpu;
    most = std::max({most, cpu.threads == 0 ? usable_cores() : cpu.threads, cpu.batch_threads});
  }
  return most;
}

/// A model of the folder hides one of the same name in the cache.
std::vector<ModelCatalog::Found> ModelCatalog::look_at_folders() const {
  std::vector<Found> found;
  std::set<std::string> names;
  const auto add = [&](FolderModel model, bool is_cached) {
    if (model.path.empty()) return;
    if (names.insert(model.name).second) return found.push_back({std::move(model), is_cached});
    if (!is_cached)
      log::warning_once(fmt::format("{} is not served, since another model has its name", model.path.string()));
  };
  if (!router_.folder.empty()) {
    for (FolderModel& model : models_in_folder(router_.folder)) add(std::move(model), false);
  }
  try {
    for (const DownloadedModel& model : downloaded_models()) add({model.name, model.path}, true);
  } catch (const std::exception& error) {
    log::warning_once(fmt::format("the cache's models are not served: {}", error.what()));
  }
  return found;
}

server::ModelSource ModelCatalog::make_source(Preset preset, const Found* found) {
  ServedOptions& options = preset.options;
  ModelReference& model = options.model;
  ProjectorReference& projector = options.projector;
  const bool is_from_cache = !model.is_named() && found != nullptr && found->is_cached;
  if (model.is_named()) found = nullptr;
  if (is_from_cache) {
    (hub::is_url(found->model.name) ? model.url : model.repository) = found->model.name;
    model.hub.offline = true;
  } else if (found != nullptr) {
    model.name = found->model.path.string();
    if (projector.options.path.empty() && projector.url.empty() && found->model.projector != found->model.path)
      projector.options.path = found->model.projector;
  } else if (!model.is_named()) {
    model.name = preset.name;
  }
  options.service.names.insert(options.service.names.begin(), preset.name);
  options.service.names.erase(std::remove(options.service.names.begin() + 1, options.service.names.end(), preset.name),
                              options.service.names.end());

  server::ModelSource source = options.source(preset.name);
  const auto is_local = [](const ModelReference& reference) {
    std::error_code ignored;
    return fs::exists(reference.name, ignored);
  };
  server::ModelFiles& files = source.files;
  files.model = found != nullptr ? found->model.path : is_local(model) ? fs::path(model.name) : fs::path();
  source.may_download = files.model.empty() || !projector.url.empty() ||
                        (options.draft_model.is_named() && !is_local(options.draft_model));
  try {
    if (!files.model.empty() && projector.url.empty()) files.projector = projector.resolve(model, files.model).path;
  } catch (const Error& error) {
    log::debug("{}", error.what());  // loading it fails with the same
  }
  source.arguments = std::move(preset.arguments);
  source.loads_at_start = preset.loads_at_start.value_or(false);
  source.is_unvetted = is_from_cache;
  return source;
}

std::vector<server::ModelSource> ModelCatalog::find(bool rereads_presets) {
  if (rereads_presets) read_presets();
  std::vector<server::ModelSource> sources;
  std::vector<Found> found = look_at_folders();
  for (const Preset& preset : std::span(presets_).subspan(1)) {
    const std::string wanted = lower_case(preset.name);
    const auto has_name = [&](const Found& each) { return lower_case(each.model.name) == wanted; };
    const auto has_type = [&](const Found& each) { return lower_case(each.model.name).starts_with(wanted + ':'); };
    const bool omits_type = !preset.options.model.is_named() && std::ranges::none_of(found, has_name) &&
                            std::ranges::count_if(found, has_type) == 1;
    const auto own = omits_type ? std::ranges::find_if(found, has_type) : std::ranges::find_if(found, has_name);
    // A section that is named after a repository downloads it at its first request.
    if (own == found.end() && !preset.options.model.is_named() && !hub::is_reference(preset.name)) {
      log::warning_once(fmt::format("{}: no model is named {}, and its section has no `model` or `hf-repo`",
                                    router_.presets, quote(preset.name)));
      continue;
    }
    Preset named = preset;
    if (omits_type) named.options.service.names.push_back(own->model.name);
    if (own != found.end() && !omits_type) named.name = own->model.name;
    sources.push_back(make_source(std::move(named), own == found.end() ? nullptr : &*own));
    if (own != found.end()) found.erase(own);
  }
  // An alias takes its name from whatever else has it.
  std::set<std::string> taken;
  for (const server::ModelSource& source : sources)
    taken.insert(source.options.names.begin(), source.options.names.end());
  for (const Found& each : found) {
    Preset preset = presets_.front();
    preset.name = each.model.name;
    if (!taken.contains(preset.name)) sources.push_back(make_source(std::move(preset), &each));
  }
  return sources;
}

}  // namespace puna::cli
