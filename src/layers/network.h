#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"
#include "layers/settings.h"
#include "program/recorder.h"

namespace puna {

struct RecordOptions {
  size_t context = 0;  // the most tokens in a sequence
  CacheTypes cache;
  bool wants_head = false;  // for drafts, if the model has one
  size_t image_width = 0;   // of the rows that a projector gives; 0 without one
};

/// A model while it is recorded. Layers reach it through a Scope.
class Network {
 public:
  /// The checkpoint outlives this. Settings are read under the architecture's name.
  Network(const Checkpoint& checkpoint, std::string_view architecture, const RecordOptions& options);

  /// Fails if the checkpoint has a tensor that no layer took, or a setting that changes the answer and that none read.
  Program finish() &&;

 private:
  friend class Scope;

  const Checkpoint& checkpoint_;
  RecordOptions options_;
  Settings settings_;
  Recorder recorder_;
  std::map<std::string, Weight, std::less<>> taken_;
};

/// The whole model or one of its blocks: where a layer finds its settings and weights, and records its ops.
/// In block 3, the name "attn_q.weight" means the tensor blk.3.attn_q.weight.
class Scope {
 public:
  explicit Scope(Network& network) : network_(&network) {}

  /// Without the blocks at the end that only predict further tokens, whose tensors are passed over.
  std::vector<Scope> blocks(std::string_view count_key = "block_count") const;
  /// The first of those, if it is wanted for drafts.
  std::optional<Scope> head_block() const;
  /// The whole model, or the part of it whose names start with this.
  Scope part(std::string start = "") const;
  /// The same block, which takes the tensors that it lacks from another.
  Scope sharing(const Scope& owner) const;
  size_t index() const { return index_; }

  const Settings& settings() const { return network_->settings_; }
  /// A setting that may differ from block to block.
  size_t count(std::string_view key, const CountRule& rule = {}) const {
    return settings().count_of_block(key, index_, rule);
  }
  const Metadata& metadata() const { return network_->checkpoint_.metadata; }
  size_t context() const { return network_->options_.context; }
  CacheTypes cache_types() const { return network_->options_.cache; }
  size_t image_width() const { return network_->options_.image_width; }
  Recorder& recorder() const { return network_->recorder_; }

  bool has(std::string_view name) const { return network_->checkpoint_.tensors.contains(full_name(name)); }
  /// A tensor whose shape is yet to be learnt. Fails when it is missing.
  const Tensor& peek(std::string_view name) const;
  /// Fails when the tensor is missing or has another shape. The same name gives the same pointer.
  /// A matrix X.weight has any X.scale as its multipliers, unless a layer has taken that before.
  Weight weight(std::string_view name, const Shape& shape) const;
  /// Null when the tensor is missing.
  Weight optional_weight(std::string_view name, const Shape& shape) const;
  /// A weight that no file holds. It goes to the device that the block does.
  Weight constant(std::string_view name, Shape shape, std::span<const float> values) const;
  /// Marks the tensors whose names start with this as harmless.
  void pass_over(std::string_view start) const;

  /// In the last block, only the rows whose outputs are wanted; elsewhere the value itself. A layer that mixes tokens
  /// calls this as soon as it has done so, since what follows is of no use to other rows.
  Value wanted_rows(Value value) const;
  /// The same block, for a model that mixes tokens once more after its last one.
  Scope with_all_rows() const;

 private:
  std::string full_name(std::string_view name) const;
  Scope block(size_t index, bool is_last) const;
  size_t count_main_blocks(std::string_view count_key) const;
  bool has_any(const std::string& start) const;
  std::vector<float> multipliers(const std::string& name, size_t matrices) const;

  Network* network_;
  std::string prefix_;
  std::string shared_prefix_;
  size_t index_ = 0;
  bool is_last_ = false;
};

}  // namespace puna
