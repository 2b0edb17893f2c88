#include "models/import.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/json_settings.h"
#include "models/architecture.h"
#include "models/import_quantized.h"

namespace puna {
namespace {

using Tensors = decltype(Checkpoint::tensors);

void insert(Tensors& tensors, std::string name, Tensor tensor) {
  if (const auto other = tensors.find(name); other != tensors.end()) {
    fail("tensors {} and {} hold the same weights; there should be only one", quote(other->second.name),
         quote(tensor.name));
  }
  tensors.emplace(std::move(name), std::move(tensor));
}

/// Only the keys change, so that messages name a tensor as its file does.
Tensors without_wrappers(Tensors tensors) {
  Tensors bare;
  for (auto& [name, tensor] : tensors) {
    std::string_view rest = name;
    for (const std::string_view wrapper : {"model.", "language_model.", "text_model.", "model.", "transformer.",
                                           "backbone.", "bert.", "roberta.", "rwkv."}) {
      if (rest.starts_with(wrapper)) rest.remove_prefix(wrapper.size());
    }
    insert(bare, std::string(rest), std::move(tensor));
  }
  return bare;
}

Metadata with_text_part_on_top(const Metadata& config) {
  constexpr std::string_view prefix = "text_config.";
  Metadata lifted = config;
  for (const auto& [key, value] : config.entries()) {
    if (key.starts_with(prefix)) lifted.set(key.substr(prefix.size()), value);
  }
  return lifted;
}

/// Nothing when the rule is for other tensors, and an empty name when it drops this one.
std::optional<std::string> renamed(std::string_view name, const Rename& rule) {
  std::string from(rule.from);
  std::string to(rule.to);
  if (const size_t mark = from.find('#'); mark < name.size()) {
    const std::string_view number = name.substr(mark, name.find_first_not_of("0123456789", mark) - mark);
    from.replace(mark, 1, number);
    if (!to.empty()) to.replace(to.find('#'), 1, number);
  }
  if (name != from && !name.starts_with(from + ".")) return std::nullopt;
  return to.empty() ? to : to.append(name.substr(from.size()));
}

bool same_values(const Tensor& left, const Tensor& right) {
  if (left.type != right.type || left.shape != right.shape) return false;
  constexpr size_t step = 1024;
  std::vector<std::byte> left_scratch;
  std::vector<std::byte> right_scratch;
  for (size_t first = 0; first < left.rows(); first += step) {
    const size_t count = std::min(step, left.rows() - first);
    const std::span<const std::byte> bytes = left.read_rows(first, count, left_scratch);
    if (std::memcmp(bytes.data(), right.read_rows(first, count, right_scratch).data(), bytes.size()) != 0) return false;
    for (const Tensor* tensor : {&left, &right}) tensor->release_rows(first, count);
  }
  return true;
}

}  // namespace

std::string with_number(std::string_view name, size_t number) {
  return std::string(name).replace(name.find('#'), 1, std::to_string(number));
}

Import::Import(Checkpoint source, std::string_view architecture)
    : source_{with_text_part_on_top(source.metadata), without_wrappers(std::move(source.tensors))},
      config_(source_.metadata, ""),
      settings_(result_.metadata, fmt::format("{}.", architecture)) {
  result_.metadata.set("general.architecture", std::string(architecture));
  import_quantized(config_, source_.tensors);
}

void Import::assume(std::string_view defaults) {
  const Metadata parsed = parse_json_settings(defaults, "the defaults");
  for (const auto& [key, value] : parsed.entries()) {
    if (!source_.metadata.contains(key)) source_.metadata.set(key, value);
  }
}

void Import::respell(std::initializer_list<Rename> keys) {
  for (const auto& [from, to] : keys) {
    if (const MetadataValue* value = config_.find(from)) source_.metadata.set(std::string(to), *value);
  }
}

void Import::respell_tensors(std::initializer_list<Rename> names) {
  for (const Rename& rule : names) {
    for (auto& [name, tensor] : std::exchange(source_.tensors, {}))
      insert(source_.tensors, renamed(name, rule).value_or(name), std::move(tensor));
  }
}

void Import::set_count(std::string_view key, size_t count) {
  if (!std::in_range<uint32_t>(count)) fail("the setting {} should fit 32 bits, but is {}", settings_.name(key), count);
  set(key, static_cast<uint32_t>(count));
}

void Import::set_by_block(std::string_view key, const std::function<size_t(size_t)>& count) {
  std::vector<int32_t> counts(settings_.count("block_count"));
  for (size_t block = 0; block < counts.size(); ++block)
    counts[block] = static_cast<int32_t>(std::min<size_t>(count(block), INT32_MAX));
  set(key, std::move(counts));
}

void Import::copy_counts(std::initializer_list<Rename> keys) {
  for (const auto& [from, to] : keys) set_count(to, config_.count(from));
}

void Import::rename(std::initializer_list<Rename> names) {
  for (const Rename& rule : names) {
    std::erase_if(source_.tensors, [&](const auto& entry) {
      const std::optional<std::string> name = renamed(entry.first, rule);
      if (name && !name->empty()) add(*name, entry.second);
      return name.has_value();
    });
  }
}

void Import::transform(std::string_view ending, const std::function<Tensor(const Tensor&)>& function) {
  for (auto& [name, tensor] : result_.tensors) {
    if (name.ends_with(ending)) tensor = function(tensor);
  }
}

const Tensor& Import::peek(std::string_view name) const {
  const auto entry = source_.tensors.find(name);
  if (entry == source_.tensors.end()) fail("tensor {} is missing", name);
  return entry->second;
}

Tensor Import::take(std::string_view name) {
  Tensor tensor = peek(name);
  source_.tensors.erase(std::string(name));
  return tensor;
}

void Import::add(std::string name, Tensor tensor) {
  if (!tensor.type->is_supported() && tensor.type->name != "I32") {
    fail("tensor {} should be F32, F16 or BF16, but is {}", quote(tensor.name), tensor.type->name);
  }
  if (tensor.shape.empty() || tensor.elements() == 0) {
    fail("tensor {} should hold weights, but has the shape {}", quote(tensor.name), format_shape(tensor.shape));
  }
  insert(result_.tensors, std::move(name), std::move(tensor));
}

/// Some tied models are saved with a copy of the embeddings as their head. Like transformers, this keeps a head that
/// differs from them, whatever the setting says.
void Import::tie_head() {
  const bool is_tied = config_.get("tie_word_embeddings", false);
  const auto head = result_.tensors.find("output.weight");
  const auto table = result_.tensors.find("token_embd.weight");
  if (table == result_.tensors.end()) fail("the tensor of the token embeddings is missing");
  if (head == result_.tensors.end()) {
    if (!is_tied && read_pooling(settings_) == Pooling::none)
      fail("tensor lm_head.weight is missing, and the setting tie_word_embeddings is not true");
  } else if (is_tied && same_values(head->second, table->second)) {
    result_.tensors.erase(head);
  }
}

void Import::require_all_placed() const {
  if (source_.tensors.empty()) return;
  fail("tensor {} has no place in the architecture {}", quote(source_.tensors.begin()->second.name),
       result_.metadata.get<std::string>("general.architecture"));
}

Checkpoint Import::finish() && {
  require_all_placed();
  tie_head();
  return std::move(*this).finish_part({});
}

Checkpoint Import::finish_part(std::initializer_list<std::string_view> starts) && {
  std::erase_if(source_.tensors, [&](const auto& entry) {
    return std::ranges::none_of(starts, [&](std::string_view start) { return entry.first.starts_with(start); });
  });
  require_all_placed();
  for (auto& [name, tensor] : result_.tensors) tensor.name = name;
  return std::move(result_);
}

Checkpoint import_model(Checkpoint source, Pooling pooling) {
  const Architecture& architecture = find_model_type(source.metadata);
  Import folder(std::move(source), architecture.name);
  if (pooling != Pooling::none) folder.set_pooling(pooling);
  architecture.import_folder(folder);
  return std::move(folder).finish();
}

}  // namespace puna
