#include "models/import_experts.h"

#include "base/error.h"
#include "formats/transforms.h"
#include "models/import_parts.h"

namespace puna {
namespace {

size_t count_experts(const Settings& config) {
  const std::string_view key = config.find("num_local_experts") != nullptr  ? "num_local_experts"
                               : config.find("n_routed_experts") != nullptr ? "n_routed_experts"
                                                                            : "num_experts";
  return config.count(key, {.most = most_experts});
}

void import_block(Import& folder, size_t block, const ExpertNames& names) {
  const std::string from = with_number(names.layer, block) + ".experts.";
  const auto is_transposed = [&] {
    const size_t width = folder.settings().count("embedding_length");
    const Shape& down = folder.peek(from + "down_proj").shape;
    return folder.peek(from + "gate_up_proj").columns() != width || (down.size() == 3 && down[1] != width);
  };
  const bool transposes = names.may_be_transposed && folder.has(from + "gate_up_proj") && is_transposed();
  const auto take_stack = [&](const std::string& name) {
    return transposes ? transpose_each(folder.take(name)) : folder.take(name);
  };
  if (folder.has(from + "gate_up_proj")) add_gate_and_up(folder, block, take_stack(from + "gate_up_proj"));
  const size_t experts = folder.settings().count("expert_count");
  constexpr std::array roles = {"gate", "up", "down"};
  for (size_t role = 0; role < roles.size(); ++role) {
    const std::string to = fmt::format("blk.{}.ffn_{}_exps.weight", block, roles[role]);
    const auto single = [&](size_t expert) { return fmt::format("{}{}.{}.weight", from, expert, names.parts[role]); };
    if (const std::string stacked = from + roles[role] + "_proj"; folder.has(stacked)) {
      folder.add(to, take_stack(stacked));
    } else if (folder.has(single(0))) {
      std::vector<Tensor> parts;
      while (parts.size() < experts) parts.push_back(folder.take(single(parts.size())));
      folder.add(to, stack(std::move(parts)));
    }
  }
}

}  // namespace

void add_gate_and_up(Import& folder, size_t block, const Tensor& both) {
  const size_t experts = folder.settings().count("expert_count");
  if (both.shape.size() != 3 || both.shape[0] != experts || both.shape[1] % 2 != 0) {
    fail("tensor {} should hold two matrices for each of {} experts, but has the shape {}", quote(both.name), experts,
         format_shape(both.shape));
  }
  const size_t rows = both.shape[1] / 2;
  folder.add(with_number("blk.#.ffn_gate_exps.weight", block), slice_each(both, 0, rows));
  folder.add(with_number("blk.#.ffn_up_exps.weight", block), slice_each(both, rows, rows));
}

void import_experts(Import& folder, const ExpertNames& names) {
  const Settings& config = folder.config();
  folder.set_count("expert_count", count_experts(config));
  folder.copy_counts(
      {{config.find("top_k_experts") != nullptr ? "top_k_experts" : "num_experts_per_tok", "expert_used_count"},
       {config.find("moe_intermediate_size") != nullptr ? "moe_intermediate_size" : "intermediate_size",
        "expert_feed_forward_length"}});
  folder.set("expert_weights_norm", config.get("norm_topk_prob", true));
  copy_if_set(folder, {{"routed_scaling_factor", "expert_weights_scale"}});
  if (const size_t shared = config.count("n_shared_experts", {.fallback = 0, .least = 0}); shared > 0)
    folder.set_count("expert_shared_count", shared);
  if (config.find("shared_expert_intermediate_size") != nullptr)
    folder.copy_counts({{"shared_expert_intermediate_size", "expert_shared_feed_forward_length"}});

  const std::string layer = std::string(names.layer) + '.';
  for (const char* bias : {"gate.e_score_correction_bias", "e_score_correction_bias", "expert_bias"})
    folder.rename({{layer + bias, "blk.#.exp_probs_b.bias"}});
  folder.rename({{layer + "gate", "blk.#.ffn_gate_inp"}, {layer + "shared_expert_gate", "blk.#.ffn_gate_inp_shexp"}});
  for (const char* shared : {"shared_expert.", "shared_experts."}) {
    folder.rename({{layer + shared + "gate_proj", "blk.#.ffn_gate_shexp"},
                   {layer + shared + "up_proj", "blk.#.ffn_up_shexp"},
                   {layer + shared + "down_proj", "blk.#.ffn_down_shexp"}});
  }
  for (size_t block = 0; block < folder.settings().count("block_count"); ++block) import_block(folder, block, names);
}

void import_expert_groups(Import& folder) {
  if (folder.config().count("n_group", {.fallback = 1}) > 1)
    folder.copy_counts({{"n_group", "expert_group_count"}, {"topk_group", "expert_group_used_count"}});
}

void import_sigmoid_routing(Import& folder) {
  folder.config().allow_only("scoring_func", {"sigmoid"});
  folder.set_count("expert_gating_func", 2);
  import_expert_groups(folder);
}

}  // namespace puna
