#include "hub/choose_files.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <functional>
#include <set>

#include <fmt/format.h>

#include "base/error.h"
#include "base/strings.h"
#include "formats/shard_name.h"

namespace puna::hub {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view safetensors_index = "model.safetensors.index.json";

constexpr auto settings_files = std::to_array<std::string_view>(
    {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
     "added_tokens.json", "chat_template.jinja", "chat_template.json", "preprocessor_config.json",
     "processor_config.json", "modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"});
/// What tokenizer.json replaces.
constexpr auto vocabulary_files =
    std::to_array<std::string_view>({"tokenizer.model", "vocab.json", "merges.txt", "vocab.txt"});

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Whether `word` is in the name, after any separator and before one of `ends`, in any letter case.
bool has_word(std::string_view name, std::string_view word, std::string_view ends = "-_./ ") {
  const std::string text = "/" + lower_case(name) + "/";
  const std::string wanted = lower_case(word);
  for (size_t at = text.find(wanted, 1); at != std::string::npos; at = text.find(wanted, at + 1)) {
    if (std::string_view("-_./ ").find(text[at - 1]) != std::string_view::npos &&
        ends.find(text[at + wanted.size()]) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

bool is_type(std::string_view word) {
  return std::ranges::any_of(std::array{"Q", "IQ", "TQ", "F", "FP", "BF", "MXFP", "NVFP"}, [&](std::string_view start) {
    return word.size() > start.size() && word.starts_with(start) && is_digit(word[start.size()]);
  });
}

bool is_projector(const std::string& name) { return lower_case(name).find("mmproj") != std::string::npos; }

bool is_draft(const std::string& name) {
  return std::ranges::any_of(std::array{"draft", "mtp", "eagle", "eagle3", "dflash"},
                             [&](std::string_view word) { return has_word(name, word); });
}

template <typename Test>
Names filter(Names names, Test keep) {
  std::erase_if(names, [&](const std::string& name) { return !keep(name); });
  return names;
}

/// Where every file has a draft's word in its name, the word is part of the model's name.
Names main_models(const FileList& files) {
  const Names models = filter(gguf_models(files), std::not_fn(is_no_model));
  const Names others = filter(models, std::not_fn(is_draft));
  return others.empty() ? models : others;
}

Choice with_shards(const std::string& name) {
  const std::optional<ShardName> shard = parse_shard_name(name);
  if (!shard || shard->count == 0) return {.files = {name}, .gguf = name};
  Choice choice{.gguf = shard->sibling(1)};
  for (int64_t number = 1; number <= shard->count; ++number) choice.files.push_back(shard->sibling(number));
  return choice;
}

uint64_t size_with_shards(const FileList& files, const std::string& name) {
  const std::optional<ShardName> shard = parse_shard_name(name);
  uint64_t size = files.at(name).size;
  for (int64_t number = 2; shard && files.contains(shard->sibling(number)); ++number) {
    size += files.at(shard->sibling(number)).size;
  }
  return size;
}

Names of_type(const Names& models, std::string_view type) {
  const Names exact =
      filter(models, [&](const auto& name) { return lower_case(type_in_name(name)) == lower_case(type); });
  // An underscore continues a type, so that Q4_K does not find Q4_K_M.
  return exact.empty() ? filter(models, [&](const auto& name) { return has_word(name, type, "-./ "); }) : exact;
}

Choice choose_gguf(const FileList& files, const Names& models, const Reference& reference) {
  Names matches = of_type(models, reference.type.empty() ? default_type : reference.type);
  if (matches.empty() && reference.type.empty()) matches = of_type(models, type_in_name(models[0]));
  if (matches.empty()) {
    std::set<std::string> types;
    for (const std::string& name : models) types.insert(type_in_name(name).empty() ? name : type_in_name(name));
    fail("{} has no model of the type {}; it has {}", reference.repository, quote(reference.type),
         fmt::join(types, ", "));
  }
  // A draft that is not named as one is still the smaller file.
  return with_shards(std::ranges::max(matches, {}, [&](const auto& name) { return size_with_shards(files, name); }));
}

/// A step of a sentence-transformers model keeps its files in a folder such as 1_Pooling.
bool is_module_file(std::string_view name) {
  const std::vector<std::string_view> parts = split(name, '/');
  return parts.size() == 2 && is_digit(name[0]) && parts[0].find('_') != std::string_view::npos &&
         (parts[1] == "config.json" || parts[1] == "model.safetensors");
}

std::string safetensors_weights(const FileList& files, const std::string& repository) {
  for (const std::string_view name : {std::string_view("model.safetensors"), safetensors_index}) {
    if (files.contains(std::string(name))) return std::string(name);
  }
  Names others;
  for (const auto& [name, file] : files) {
    if (name.ends_with(".safetensors") && name.find('/') == std::string::npos) others.push_back(name);
  }
  if (others.size() == 1 && others[0].find("-of-") == std::string::npos) return others[0];
  fail("{} has neither a GGUF model nor model.safetensors{}", repository,
       files.contains("pytorch_model.bin") ? ", only pytorch_model.bin" : "");
}

Choice choose_folder(const FileList& files, const std::string& repository) {
  const std::string weights = safetensors_weights(files, repository);
  if (!files.contains("config.json")) fail("{} has weights but no config.json", repository);
  Choice choice{.index = weights == safetensors_index ? weights : ""};
  for (const auto& [name, file] : files) {
    if (std::ranges::count(settings_files, name) > 0 || is_module_file(name) ||
        (name.starts_with("additional_chat_templates/") && name.ends_with(".jinja")) ||
        (std::ranges::count(vocabulary_files, name) > 0 && !files.contains("tokenizer.json"))) {
      choice.files.push_back(name);
    }
  }
  choice.files.push_back(weights);
  return choice;
}

Choice choose_named(const FileList& files, const Reference& reference) {
  auto found = files.find(reference.file);
  if (found == files.end()) {
    found =
        std::ranges::find(files, lower_case(reference.file), [](const auto& file) { return lower_case(file.first); });
  }
  if (found == files.end()) fail("{} has no file {}", reference.repository, quote(reference.file));
  if (lower_case(found->first).ends_with(".gguf")) return with_shards(found->first);
  if (found->first != "config.json") {
    fail("the file should be a GGUF file, or config.json for the safetensors model, but is {}", quote(reference.file));
  }
  return choose_folder(files, reference.repository);
}

}  // namespace

Choice choose_files(const FileList& files, const Reference& reference) {
  if (!reference.file.empty()) return choose_named(files, reference);
  if (const Names models = main_models(files); !models.empty()) return choose_gguf(files, models, reference);
  if (!reference.type.empty()) {
    throw NoGguf(fmt::format("{} has no GGUF model, so no type can be chosen; leave out :{}", reference.repository,
                             reference.type));
  }
  return choose_folder(files, reference.repository);
}

bool is_no_model(const std::string& name) {
  return is_projector(name) || has_word(name, "projector") || (has_word(name, "imatrix") && type_in_name(name).empty());
}

std::string choose_projector(const FileList& files) {
  const Names projectors = filter(gguf_models(files), is_projector);
  // An encoder suffers more from rounding than a language model, and is small beside it.
  constexpr auto order = std::to_array<std::string_view>({"F16", "BF16", "Q8_0", "F32"});
  const auto rank = [&](const std::string& name) { return std::ranges::find(order, type_in_name(name)); };
  return projectors.empty() ? "" : std::ranges::min(projectors, {}, rank);
}

Names gguf_models(const FileList& files) {
  Names names;
  for (const auto& [name, file] : files) {
    const std::optional<ShardName> shard = parse_shard_name(name);
    if (shard ? shard->number == 1 : lower_case(name).ends_with(".gguf")) names.push_back(name);
  }
  return names;
}

std::string type_in_name(std::string_view name) {
  std::string text(name);
  std::ranges::transform(text, text.begin(), [](unsigned char letter) {
    return letter == '.' || letter == '/' || letter == ' ' ? '-' : static_cast<char>(std::toupper(letter));
  });
  const std::vector<std::string_view> words = split(text, '-');
  for (size_t index = words.size(); index-- > 0;) {
    // The type may also be the end of a word with underscores, as in model_q4_0.
    std::string_view word = words[index];
    while (!word.empty() && !is_type(word)) word.remove_prefix(std::min(word.find('_'), word.size() - 1) + 1);
    if (!word.empty()) return fmt::format("{}{}", index > 0 && words[index - 1] == "UD" ? "UD-" : "", word);
  }
  return "";
}

}  // namespace puna::hub
