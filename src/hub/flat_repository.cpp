#include "hub/flat_repository.h"

#include <algorithm>

#include <simdjson.h>

#include "base/folders.h"
#include "base/strings.h"
#include "formats/shard_name.h"
#include "hub/environment.h"

namespace puna::hub {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view unfinished_ending = ".downloadInProgress";
constexpr std::string_view usual_ending = "-gguf";
constexpr std::string_view default_tag = "latest";

std::vector<fs::path> cached_files() {
  const std::optional<fs::path> folder = flat_cache_folder();
  std::error_code ignored;
  std::vector<fs::path> paths =
      folder && fs::is_directory(*folder, ignored) ? list_folder(*folder) : std::vector<fs::path>();
  std::erase_if(paths, [&](const fs::path& path) { return !fs::is_regular_file(path, ignored); });
  return paths;
}

std::string flatten(std::string name) {
  std::ranges::replace(name, '/', '_');
  return name;
}

/// The repository and the tag in a manifest's name.
std::optional<Reference> manifest_subject(const fs::path& path) {
  constexpr std::string_view start = "manifest=";
  const std::string name = path.stem().string();
  if (!name.starts_with(start) || path.extension() != ".json") return std::nullopt;
  const size_t tag = name.rfind('=');
  std::string repository = name.substr(start.size(), tag - start.size());
  const size_t slash = repository.find(repository.find('=') == std::string::npos ? '_' : '=');
  if (slash == std::string::npos) return std::nullopt;
  repository[slash] = '/';
  return Reference{.repository = repository, .type = lower_case(name.substr(tag + 1))};
}

/// Empty if the manifest is damaged, which leaves the choice to the files' names.
std::string model_in_manifest(const fs::path& path) {
  simdjson::dom::parser parser;
  std::string_view name;
  const bool is_named = parser.load(path.string()).at_pointer("/ggufFile/rfilename").get(name) == simdjson::SUCCESS;
  return is_named ? flatten(std::string(name)) : "";
}

/// The GGUF file that a file is, or accompanies. Empty for any other.
std::string model_file_of(std::string_view name) {
  for (const std::string_view ending : {std::string_view(".etag"), std::string_view(".json"), unfinished_ending}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return std::string(lower_case(name).ends_with(".gguf") ? name : "");
}

std::string prefix_of(const std::string& repository) { return lower_case(flatten(repository)) + '_'; }

std::set<std::string> repositories_of(const std::vector<fs::path>& paths) {
  std::map<std::string, std::string> names;  // by prefix
  for (const fs::path& path : paths) {
    std::string name = path.filename().string();
    if (const std::optional<Reference> subject = manifest_subject(path)) {
      names[prefix_of(subject->repository)] = subject->repository;
    } else if (const size_t end = lower_case(name).find(fmt::format("{}_", usual_ending)); end != std::string::npos) {
      name[name.find('_')] = '/';
      name.resize(end + usual_ending.size());
      names.emplace(prefix_of(name), name);
    }
  }
  std::set<std::string> valid;
  for (const auto& [prefix, name] : names) {
    if (is_reference(name)) valid.insert(name);
  }
  return valid;
}

}  // namespace

std::set<std::string> FlatRepository::all_names() { return repositories_of(cached_files()); }

FlatRepository::FlatRepository(const std::string& name) : has_usual_ending_(lower_case(name).ends_with(usual_ending)) {
  const std::vector<fs::path> paths = cached_files();
  const std::string prefix = prefix_of(name);
  std::vector<std::string> longer_prefixes;  // org/model must not take the files of org/model_v2
  for (const std::string& other : repositories_of(paths)) {
    is_known_ = is_known_ || lower_case(other) == lower_case(name);
    if (other.size() > name.size()) longer_prefixes.push_back(prefix_of(other));
  }
  for (const fs::path& path : paths) {
    const std::string file = path.filename().string();
    const auto starts = [lower = lower_case(file)](const std::string& start) { return lower.starts_with(start); };
    if (const auto subject = manifest_subject(path); subject && lower_case(subject->repository) == lower_case(name)) {
      manifests_.push_back({path, subject->type, model_in_manifest(path)});
    } else if (starts(prefix) && !model_file_of(file).empty() && std::ranges::none_of(longer_prefixes, starts)) {
      paths_[file.substr(prefix.size())] = path;
      if (lower_case(file).ends_with(".gguf")) files_[file.substr(prefix.size())].size = fs::file_size(path);
    }
  }
}

uint64_t FlatRepository::unfinished_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [name, path] : paths_) bytes += name.ends_with(unfinished_ending) ? fs::file_size(path) : 0;
  return bytes;
}

FileList FlatRepository::own_files() const {
  const auto whole_name = [](const std::string& file) {
    const std::optional<ShardName> shard = parse_shard_name(file);
    return shard ? shard->prefix : file;
  };
  FileList own = files_;
  std::erase_if(own, [&](const auto& entry) {
    const auto names_it = [&](const Manifest& manifest) {
      return whole_name(manifest.file) == whole_name(entry.first);
    };
    return !has_usual_ending_ && !lower_case(entry.first).starts_with("mmproj") &&
           std::ranges::none_of(manifests_, names_it);
  });
  return own;
}

std::optional<Choice> FlatRepository::choose(Reference reference) const {
  if (reference.file.empty()) {
    if (!is_known_) return std::nullopt;
    const std::string tag = reference.type.empty() ? std::string(default_tag) : lower_case(reference.type);
    for (const Manifest& manifest : manifests_) {
      if (manifest.tag == tag && files_.contains(manifest.file)) reference.file = manifest.file;
    }
  }
  reference.file = flatten(reference.file);
  try {
    return choose_files(reference.file.empty() ? own_files() : files_, reference);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<CachedFiles> FlatRepository::find_any(const Reference& reference) const {
  const std::optional<Choice> choice = choose(reference);
  if (!choice) return std::nullopt;
  uint64_t bytes = 0;
  for (const std::string& name : choice->files) {
    if (!files_.contains(name)) return std::nullopt;
    bytes += files_.at(name).size;
  }
  return CachedFiles{paths_.at(choice->gguf), bytes};
}

std::optional<CachedFiles> FlatRepository::find(const Reference& reference) const {
  if (!reference.type.empty() || !reference.file.empty()) return find_any(reference);
  const std::optional<CachedFiles> latest = find_any({reference.repository, std::string(default_tag)});
  return latest ? latest : find_any({reference.repository, std::string(default_type)});
}

std::vector<fs::path> FlatRepository::belongings(const Reference& reference) const {
  const bool is_whole = is_known_ && reference.type.empty() && reference.file.empty();
  const std::vector<std::string> chosen = choose(reference).value_or(Choice()).files;
  const FileList own = own_files();
  const auto goes = [&](const std::string& name) {
    const std::string file = model_file_of(name);
    return is_whole ? own.contains(file) || !files_.contains(file) : std::ranges::count(chosen, file) > 0;
  };
  std::vector<fs::path> paths;
  for (const auto& [name, path] : paths_) {
    if (goes(name)) paths.push_back(path);
  }
  // While files stay, so does one manifest, which tells whose they are.
  size_t spare = manifests_.size() + (paths.size() == paths_.size() ? 1 : 0);
  for (const Manifest& manifest : manifests_) {
    if (goes(manifest.file) && --spare > 0) paths.push_back(manifest.path);
  }
  return paths;
}

}  // namespace puna::hub
