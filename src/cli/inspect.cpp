#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "base/units.h"
#include "cli/shared_options.h"
#include "cli/verbs.h"
#include "formats/ggml_file.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"

namespace puna::cli {
namespace {

/// Under the file's own names and keys, so that a model that cannot run can still be looked at.
Checkpoint open_as_stored(const std::filesystem::path& path) {
  if (std::filesystem::is_directory(path)) return open_safetensors_folder(path);
  if (is_ggml_file(path)) return open_whisper_file(path);
  return lower_case(path.extension().string()) == ".safetensors" ? open_safetensors_file(path) : open_gguf(path);
}

std::string printable(const std::string& name) {
  const bool is_plain = std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return is_plain ? name : quote(name);
}

/// The width of a column of names. A very long one sticks out instead of widening every line.
size_t name_width(const auto& entries) {
  constexpr size_t widest = 64;
  size_t width = 0;
  for (const auto& [name, value] : entries) width = std::clamp(name.size(), width, widest);
  return width;
}

/// Puts blk.2 before blk.10.
std::string with_padded_numbers(std::string_view name) {
  std::string padded;
  for (const std::string_view part : split(name, '.')) {
    const bool is_number = !part.empty() && part.find_first_not_of("0123456789") == std::string_view::npos;
    padded += fmt::format("{:0>{}}.", part, is_number ? 8 : 0);
  }
  return padded;
}

struct Totals {
  size_t tensors = 0;
  size_t weights = 0;
  size_t bytes = 0;

  void add(const Tensor& tensor) {
    ++tensors;
    weights += tensor.elements();
    bytes += tensor.bytes();
  }

  std::string row(std::string_view label) const {
    return fmt::format("  {:<8}{:>6} tensors  {:>9} weights  {:>10}  {:5.2f} bits per weight", label, tensors,
                       format_count(weights), format_bytes(bytes),
                       8 * static_cast<double>(bytes) / static_cast<double>(weights));
  }
};

void show_settings(const Metadata& metadata) {
  write_output("Settings\n");
  const size_t width = name_width(metadata.entries());
  for (const auto& [key, value] : metadata.entries()) {
    write_output(fmt::format("  {:<{}}  {}\n", printable(key), width, describe(value)));
  }
}

void show_tensors(const Checkpoint& checkpoint) {
  std::multimap<std::string, const Tensor*> in_order;
  for (const auto& [name, tensor] : checkpoint.tensors) in_order.emplace(with_padded_numbers(name), &tensor);
  write_output("\nTensors\n");
  const size_t width = name_width(checkpoint.tensors);
  for (const auto& [order, tensor] : in_order) {
    write_output(fmt::format("  {:<{}}  {:<8}  {}\n", printable(tensor->name), width, tensor->type->name,
                             format_shape(tensor->shape)));
  }
}

void show_totals(const Checkpoint& checkpoint) {
  Totals all;
  std::map<std::string_view, Totals> by_type;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    all.add(tensor);
    by_type[tensor.type->name].add(tensor);
  }
  write_output("\nTotals\n");
  for (const auto& [name, totals] : by_type) {
    const TensorType* type = find_tensor_type(name);
    write_output(totals.row(name) + (type != nullptr && type->is_supported() ? "\n" : "  (not supported)\n"));
  }
  if (by_type.size() > 1) write_output(all.row("all") + "\n");
}

void show_whole_setting(const Metadata& metadata, const std::string& key) {
  if (!metadata.contains(key)) fail("the model has no setting {}", quote(key));
  const MetadataValue& value = metadata.entries().at(key);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) {
    write_output(describe(value, SIZE_MAX) + "\n");
  } else {
    write_output(is_terminal(StandardStream::output) ? without_controls(*text) + "\n" : *text);
  }
}

}  // namespace

void inspect(OptionTable& options) {
  ModelReference model;
  std::optional<std::string> key;
  add_model_options(options, model);
  options.add("--key KEY", "print only this setting, such as tokenizer.chat_template, unshortened", store(key));
  add_log_options(options);
  if (!options.parse()) return;

  const Checkpoint checkpoint = open_as_stored(model.resolve());
  if (key) {
    show_whole_setting(checkpoint.metadata, *key);
    return;
  }
  show_settings(checkpoint.metadata);
  if (checkpoint.tensors.empty()) return;
  show_tensors(checkpoint);
  show_totals(checkpoint);
}

}  // namespace puna::cli
