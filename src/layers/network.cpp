#include "layers/network.h"

#include <algorithm>

#include "base/error.h"
#include "formats/transforms.h"

namespace puna {
namespace {

/// GGUF's keys that change the arithmetic, each with the values at which it does not.
void refuse_unread_settings(const Settings& settings) {
  const auto neutral = [&](std::string_view key, std::initializer_list<std::string_view> values) {
    if (!settings.was_asked(key)) settings.allow_only(key, values);
  };
  for (const std::string_view key :
       {"attention.clamp_kqv", "attention.max_alibi_bias", "attention.scale", "attention.shared_kv_layers",
        "attention.sliding_window", "attention.temperature_scale", "attn_logit_softcapping", "expert_count",
        "expert_shared_count", "final_logit_softcapping", "rope.scaling.alpha", "rope.scaling.yarn_log_multiplier"}) {
    neutral(key, {"0"});
  }
  for (const std::string_view key : {"embedding_scale", "expert_gating_func", "expert_group_count",
                                     "expert_weights_scale", "logit_scale", "residual_scale"}) {
    neutral(key, {"0", "1"});
  }
  neutral("attention.causal", {"true"});
  neutral("rope.dimension_sections", {});
  neutral("ssm.dt_b_c_rms", {"false"});
  neutral("use_parallel_residual", {"false"});
}

/// llama.cpp's tools drop outer dimensions of 1 when they rewrite a file.
bool same_apart_from_outer_ones(const Shape& left, const Shape& right) {
  const auto start = [](const Shape& shape) { return std::ranges::find_if(shape, [](size_t n) { return n != 1; }); };
  return std::equal(start(left), left.end(), start(right), right.end());
}

}  // namespace

Network::Network(const Checkpoint& checkpoint, std::string_view architecture, const RecordOptions& options)
    : checkpoint_(checkpoint),
      options_(options),
      settings_(checkpoint.metadata, fmt::format("{}.", architecture)),
      recorder_(options.context) {}

Program Network::finish() && {
  refuse_unread_settings(settings_);
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (!taken_.contains(name)) fail("tensor {} has no place in a model of these settings", quote(name));
  }
  return std::move(recorder_).finish();
}

std::string Scope::full_name(std::string_view name) const {
  const auto& tensors = network_->checkpoint_.tensors;
  const std::string own = prefix_ + std::string(name);
  const std::string shared = shared_prefix_ + std::string(name);
  return shared_prefix_.empty() || tensors.contains(own) || !tensors.contains(shared) ? own : shared;
}

bool Scope::has_any(const std::string& start) const {
  const auto& tensors = network_->checkpoint_.tensors;
  const auto entry = tensors.lower_bound(prefix_ + start);
  return entry != tensors.end() && entry->first.starts_with(prefix_ + start);
}

Scope Scope::part(std::string start) const {
  Scope scope(*network_);
  scope.prefix_ = std::move(start);
  return scope;
}

Scope Scope::block(size_t index, bool is_last) const {
  Scope scope = part(fmt::format("{}blk.{}.", prefix_, index));
  scope.index_ = index;
  scope.is_last_ = is_last;
  return scope;
}

Scope Scope::sharing(const Scope& owner) const {
  Scope scope = *this;
  scope.shared_prefix_ = owner.prefix_;
  return scope;
}

size_t Scope::count_main_blocks(std::string_view count_key) const {
  const size_t all = settings().count(count_key, {.most = most_blocks});
  const size_t first = all - settings().count("nextn_predict_layers", {.fallback = 0, .least = 0, .most = all - 1});
  // Some files keep the setting of a head that they have neither stored nor counted.
  const Scope head = block(first, false);
  return head.has_any("") && !head.has_any("nextn.") ? all : first;
}

std::vector<Scope> Scope::blocks(std::string_view count_key) const {
  const size_t count = count_main_blocks(count_key);
  std::vector<Scope> blocks;
  for (size_t index = 0; index < settings().count(count_key); ++index) {
    index < count ? blocks.push_back(block(index, index + 1 == count)) : block(index, false).pass_over("");
  }
  return blocks;
}

std::optional<Scope> Scope::head_block() const {
  const size_t index = count_main_blocks("block_count");
  const Scope head = block(index, true);
  const bool is_there = index < settings().count("block_count") && head.has("nextn.eh_proj.weight");
  return network_->options_.wants_head && is_there ? std::optional(head) : std::nullopt;
}

const Tensor& Scope::peek(std::string_view name) const {
  if (!has(name)) fail("tensor {} is missing", full_name(name));
  return network_->checkpoint_.tensors.at(full_name(name));
}

Weight Scope::weight(std::string_view name, const Shape& shape) const {
  const Tensor& tensor = peek(name);
  if (!same_apart_from_outer_ones(tensor.shape, shape)) {
    fail("tensor {} should have the shape {}, but has {}", tensor.name, format_shape(shape),
         format_shape(tensor.shape));
  }
  Weight& taken = network_->taken_[tensor.name];
  if (!taken) {
    Tensor shaped = tensor.shape == shape ? tensor : reshape(tensor, shape);
    if (shape.size() >= 2 && name.ends_with(".weight")) {
      shaped.multipliers = multipliers(std::string(name.substr(0, name.rfind('.'))), shape.size() > 2 ? shape[0] : 1);
    }
    taken = std::make_shared<const Tensor>(std::move(shaped));
  }
  return taken;
}

std::vector<float> Scope::multipliers(const std::string& name, size_t matrices) const {
  if (const auto taken = network_->taken_.find(full_name(name + ".scale"));
      taken != network_->taken_.end() && taken->second)
    return {};
  // This one is for engines that round inputs to four bits.
  optional_weight(name + ".input_scale", {matrices});
  const Weight scales = optional_weight(name + ".scale", {matrices});
  return scales ? scales->to_floats() : std::vector<float>();
}

Weight Scope::optional_weight(std::string_view name, const Shape& shape) const {
  return has(name) ? weight(name, shape) : nullptr;
}

Weight Scope::constant(std::string_view name, Shape shape, std::span<const float> values) const {
  return std::make_shared<const Tensor>(make_tensor(full_name(name), std::move(shape), values));
}

void Scope::pass_over(std::string_view start) const {
  const auto& tensors = network_->checkpoint_.tensors;
  const std::string whole = prefix_ + std::string(start);
  for (auto entry = tensors.lower_bound(whole); entry != tensors.end() && entry->first.starts_with(whole); ++entry)
    network_->taken_.try_emplace(entry->first);
}

Scope Scope::with_all_rows() const {
  Scope block = *this;
  block.is_last_ = false;
  return block;
}

Value Scope::wanted_rows(Value value) const {
  if (!is_last_ || !value || value.rows == Rows::outputs) return value;
  return recorder().add(SelectRows{.input = value, .rows = recorder().output_rows()});
}

}  // namespace puna
