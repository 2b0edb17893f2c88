#include "tools/type_choice.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "layers/settings.h"
#include "tools/convert.h"

namespace puna {
namespace {

/// RWKV's low-rank matrices are small, and suffer much. Gemma's projection of images is transposed as it is loaded.
bool may_be_quantized(const Tensor& tensor) {
  const std::string_view name = tensor.name;
  const bool is_low_rank = name.find(".time_mix_") != std::string_view::npos &&
                           (name.ends_with("1.weight") || name.ends_with("2.weight") || name.ends_with("0.weight"));
  return tensor.type->is_supported() && takes_any_type(tensor) && tensor.rows() > 1 && !is_low_rank &&
         name != "mm.input_projection.weight";
}

TensorRole role_of(std::string_view name, bool is_tied) {
  if (name == "output.weight") return TensorRole::head;
  if (name.ends_with("token_embd.weight")) return is_tied ? TensorRole::head : TensorRole::table;
  constexpr auto roles =
      std::to_array<std::pair<std::string_view, TensorRole>>({{"attn_q.weight", TensorRole::queries},
                                                              {"attn_k.weight", TensorRole::keys},
                                                              {"attn_v.weight", TensorRole::values},
                                                              {"attn_qkv.weight", TensorRole::values},
                                                              {"attn_kv_b.weight", TensorRole::values},
                                                              {"attn_output.weight", TensorRole::attention_output},
                                                              {"ffn_up", TensorRole::gate_or_up},
                                                              {"ffn_gate", TensorRole::gate_or_up},
                                                              {"ffn_down", TensorRole::down}});
  const auto* found =
      std::ranges::find_if(roles, [&](const auto& role) { return name.find(role.first) != std::string_view::npos; });
  return found == roles.end() ? TensorRole::other : found->second;
}

class Chooser {
 public:
  Chooser(const Checkpoint& checkpoint, const TypeOptions& options)
      : options_(options), is_tied_(!checkpoint.tensors.contains("output.weight")) {
    const Settings settings(checkpoint.metadata, checkpoint.metadata.get<std::string>("general.architecture") + '.');
    const size_t heads = settings.count_of_block("attention.head_count", 0, {.fallback = 0, .least = 0});
    const size_t key_heads = settings.count_of_block("attention.head_count_kv", 0, {.fallback = heads, .least = 0});
    model_ = {.count = settings.count("block_count", {.fallback = 1}),
              .heads_per_key = key_heads == 0 ? 0 : heads / key_heads,
              .experts = settings.count("expert_count", {.fallback = 0, .least = 0}),
              .has_importance = options.has_importance};
    for (const auto& [name, tensor] : checkpoint.tensors) {
      if (role_of(name, is_tied_) == TensorRole::values) values_.emplace(block_of(name), name);
    }
  }

  const TensorType* choose(const Tensor& tensor) {
    if (options_.leaves_head && tensor.name == "output.weight") return tensor.type;
    const TensorType* wanted = find_wanted(tensor);
    const TensorType* type = fitting_type(wanted != nullptr ? *wanted : types::q8_0, tensor.columns());
    if (type == nullptr) type = tensor.type == &types::bf16 ? &types::bf16 : &types::f16;
    if (wanted != nullptr && type != wanted) ++fallbacks_[{tensor.columns(), wanted->name, type->name}];
    if (wanted == nullptr && type->is_quantized()) type = nullptr;
    if (tensor.type->is_float() || options_.may_requantize || (type != nullptr && type->is_float())) return type;
    if (type == nullptr || tensor.bytes() <= type->bytes(tensor.elements())) {
      kept_ += tensor.type != type ? 1 : 0;
      return tensor.type;
    }
    fail(
        "tensor {} is {} already, and rounding it again would lose more than starting from floats; --allow-requantize "
        "does so",
        tensor.name, tensor.type->name);
  }

  void report() const {
    for (const auto& [kind, count] : fallbacks_) {
      const auto& [columns, wanted, type] = kind;
      log::warning("{} of the tensors become {}, since rows of {} are no whole blocks of {}", count, type, columns,
                   wanted);
    }
    if (kept_ > 0) log::info("{} of the tensors are quantized already, and stay as they are", kept_);
    for (const TypeOverride& each : options_.overrides) {
      if (!matched_.contains(&each)) log::warning("--tensor-type {} decides no tensor's type", quote(each.source));
    }
  }

 private:
  static size_t block_of(std::string_view name) { return parse_block_name(name).value_or(BlockName{0}).block; }

  const TensorType* find_wanted(const Tensor& tensor) {
    TensorPlace place = model_;
    place.role = role_of(tensor.name, is_tied_);
    if (options_.table_type != nullptr && tensor.name.ends_with("token_embd.weight")) return options_.table_type;
    if (options_.head_type != nullptr && place.role == TensorRole::head) return options_.head_type;
    std::vector<ByteRange> matches;
    for (const TypeOverride& each : options_.overrides) {
      each.pattern.find_all(tensor.name, matches);
      if (!matches.empty()) return (*matched_.insert(&each).first)->type;
    }
    if (options_.preset == nullptr) return nullptr;
    if (options_.is_pure) return &options_.preset->base;
    place.index = block_of(tensor.name);
    place.is_stack = tensor.shape.size() > 2;
    if (place.role == TensorRole::values) {
      place.index = static_cast<size_t>(std::distance(values_.begin(), values_.find({place.index, tensor.name})));
      place.count = values_.size();
    }
    const TensorType& type = options_.preset->type_for(place);
    return place.role == TensorRole::head && tensor.columns() % type.block_size != 0 ? &types::q8_0 : &type;
  }

  const TypeOptions& options_;
  bool is_tied_;
  TensorPlace model_;
  std::set<std::pair<size_t, std::string>> values_;  // by block
  std::map<std::tuple<size_t, std::string_view, std::string_view>, size_t> fallbacks_;
  std::set<const TypeOverride*> matched_;
  size_t kept_ = 0;
};

}  // namespace

std::optional<BlockName> parse_block_name(std::string_view name) {
  constexpr std::string_view mark = "blk.";
  if (name.find(mark) == std::string_view::npos) return std::nullopt;
  const size_t first = name.find(mark) + mark.size();
  const std::string_view digits = name.substr(first, name.find('.', first) - first);
  const std::optional<size_t> block = parse_number<size_t>(digits);
  return block ? std::optional(BlockName{*block, std::string(name).replace(first, digits.size(), "#")}) : std::nullopt;
}

TypeChoices choose_types(const Checkpoint& checkpoint, const TypeOptions& options) {
  Chooser chooser(checkpoint, options);
  TypeChoices choices;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (may_be_quantized(tensor)) choices[name] = chooser.choose(tensor);
  }
  chooser.report();
  return choices;
}

}  // namespace puna
