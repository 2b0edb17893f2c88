#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "formats/checkpoint.h"
#include "layers/pooling.h"

namespace puna {

/// A Hugging Face name and what GGUF calls the same thing.
struct Rename {
  std::string_view from;
  std::string_view to;
};

/// The name with the number in place of its "#".
std::string with_number(std::string_view name, size_t number);

/// A Hugging Face model on its way to GGUF's names and keys. No weights are copied.
///
/// Tensors are named without the wrappers that depend on the class that saved them, such as "model." and
/// "transformer.". The settings of a multimodal model's text part are seen at the top level.
class Import {
 public:
  /// `source` is as open_safetensors_folder gives it.
  Import(Checkpoint source, std::string_view architecture);
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;

  /// config.json.
  const Settings& config() const { return config_; }
  /// A JSON object of transformers' defaults, for the settings that config.json leaves out.
  void assume(std::string_view defaults);

  /// Gives each setting a second name, for a model that spells the usual ones otherwise.
  void respell(std::initializer_list<Rename> keys);
  void override_setting(std::string key, MetadataValue value) {
    source_.metadata.set(std::move(key), std::move(value));
  }
  /// As `rename`, to the names that other folders have, under which the tensors are still to be imported.
  void respell_tensors(std::initializer_list<Rename> names);

  /// The GGUF settings so far, under the architecture's name, as are the keys below.
  const Settings& settings() const { return settings_; }
  void set(std::string_view key, MetadataValue value) { result_.metadata.set(settings_.name(key), std::move(value)); }
  void set_count(std::string_view key, size_t count);
  /// A list with a count for each block.
  void set_by_block(std::string_view key, const std::function<size_t(size_t block)>& count);
  void set_pooling(Pooling pooling) { set_count("pooling_type", static_cast<size_t>(pooling)); }
  /// For a key that is not under the architecture's name.
  void set_general(std::string key, MetadataValue value) { result_.metadata.set(std::move(key), std::move(value)); }
  void copy_counts(std::initializer_list<Rename> keys);

  /// Renames each tensor that starts with the words of a `from`, and keeps what follows, such as ".weight".
  /// "#" stands for a block's number. An empty `to` drops a tensor that is known to be harmless.
  void rename(std::initializer_list<Rename> names);
  /// Replaces each renamed tensor whose name has this ending.
  void transform(std::string_view ending, const std::function<Tensor(const Tensor&)>& function);

  /// For tensors that are split, joined or computed. `peek` and `take` fail when there is none of that name.
  bool has(std::string_view name) const { return source_.tensors.contains(name); }
  bool has(std::string_view name, size_t block) const { return has(with_number(name, block)); }
  const Tensor& peek(std::string_view name) const;
  Tensor take(std::string_view name);
  void add(std::string name, Tensor tensor);

  /// Fails if a tensor was neither renamed nor taken.
  Checkpoint finish() &&;
  /// The same for a part of a model. The other tensors are passed over, unless their names start with one of these.
  Checkpoint finish_part(std::initializer_list<std::string_view> starts) &&;

 private:
  void require_all_placed() const;
  void tie_head();

  Checkpoint source_;
  Checkpoint result_;
  Settings config_;
  Settings settings_;
};

/// The weights and settings of a folder under GGUF's names and keys, by the table of its model_type.
/// `pooling` is what the folder's sentence-transformers modules say.
Checkpoint import_model(Checkpoint source, Pooling pooling = Pooling::none);

}  // namespace puna
