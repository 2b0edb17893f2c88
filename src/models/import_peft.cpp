// A PEFT folder has no config.json of its model, so only the projections that most models name alike are known.
#include <cmath>

#include "base/error.h"
#include "base/folders.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"
#include "formats/transforms.h"
#include "layers/heads.h"
#include "models/adapter.h"
#include "models/architecture.h"
#include "models/import_rope.h"

namespace puna {
namespace {

namespace fs = std::filesystem;

fs::path require_file(const fs::path& folder, std::string_view name) {
  const std::optional<fs::path> path = find_in_folder(folder, name);
  if (!path) fail("the folder has no {}", name);
  return *path;
}

void refuse_other_methods(const Metadata& config) {
  const Settings settings(config, "");
  settings.allow_only("peft_type", {"LORA"});
  settings.allow_only("bias", {"none"});
  for (const std::string_view key : {"use_dora", "use_qalora", "lora_bias"}) settings.allow_only(key, {"false"});
  // These change the model's own weights before the training.
  settings.allow_only("init_lora_weights", {"true", "false", "gaussian", "eva", "orthogonal"});
  for (const auto& [key, value] : config.entries()) {
    for (const std::string_view start : {"alpha_pattern.", "alora_invocation_tokens", "layer_replication"}) {
      if (key.starts_with(start)) fail("the setting {} is not supported", quote(key));
    }
  }
}

void rename_modules(Import& folder) {
  folder.rename({{"embed_tokens", "token_embd"},
                 {"lm_head", "output"},
                 {"layers.#.self_attn.q_proj", "blk.#.attn_q"},
                 {"layers.#.self_attn.k_proj", "blk.#.attn_k"},
                 {"layers.#.self_attn.v_proj", "blk.#.attn_v"},
                 {"layers.#.self_attn.qkv_proj", "blk.#.attn_qkv"},
                 {"layers.#.self_attn.o_proj", "blk.#.attn_output"},
                 {"layers.#.mlp.gate_proj", "blk.#.ffn_gate"},
                 {"layers.#.mlp.up_proj", "blk.#.ffn_up"},
                 {"layers.#.mlp.gate_up_proj", "blk.#.ffn_up"},
                 {"layers.#.mlp.down_proj", "blk.#.ffn_down"},
                 {"wte", "token_embd"},
                 {"h.#.attn.c_attn", "blk.#.attn_qkv"},
                 {"h.#.attn.c_proj", "blk.#.attn_output"},
                 {"h.#.mlp.c_fc", "blk.#.ffn_up"},
                 {"h.#.mlp.c_proj", "blk.#.ffn_down"}});
}

Checkpoint with_usual_names(Checkpoint stored, std::string_view architecture) {
  Checkpoint bare;
  for (auto& [name, tensor] : stored.tensors) {
    constexpr std::string_view wrapper = "base_model.model.";
    // A copy of the model's own table.
    if (name.ends_with(".base_layer.weight")) continue;
    bare.tensors[name.substr(name.starts_with(wrapper) ? wrapper.size() : 0)] = std::move(tensor);
  }
  Import folder(std::move(bare), architecture);
  rename_modules(folder);
  try {
    return std::move(folder).finish_part({""});
  } catch (const Error& error) {
    fail("{} that is known for adapters; merge it with PEFT, or convert it with llama.cpp's script", error.what());
  }
}

}  // namespace

bool is_peft_folder(const fs::path& path) {
  return is_directory(path) && find_in_folder(path, "adapter_config.json") && !find_in_folder(path, "config.json");
}

Checkpoint import_peft(const fs::path& folder, const Checkpoint& model) {
  const Metadata config = read_json_settings(require_file(folder, "adapter_config.json"));
  refuse_other_methods(config);
  const Architecture& architecture = find_architecture(model.metadata.get<std::string>("general.architecture"));
  if (architecture.rows == ImportedRows::changed)
    fail("a {} model takes only GGUF adapters; convert it with llama.cpp's script", architecture.name);
  Checkpoint named =
      with_usual_names(open_safetensors_file(require_file(folder, "adapter_model.safetensors")), architecture.name);

  Checkpoint adapter{named.metadata};
  for (auto& [name, tensor] : named.tensors) {
    const size_t end = std::min(name.find(".lora_"), name.size());
    const std::string module = name.substr(0, end);
    const std::string half = name.substr(end);
    const bool is_up = half == ".lora_B.weight" || half == ".lora_embedding_B";
    if ((!is_up && half != ".lora_A.weight" && half != ".lora_embedding_A") || tensor.shape.size() != 2)
      fail("tensor {} is no half of a LoRA pair; merge the adapter with PEFT", quote(name));
    if (half == ".lora_embedding_A") tensor = transpose(tensor);
    if (is_up && architecture.rows == ImportedRows::with_pairs_adjacent &&
        (module.ends_with("attn_q") || module.ends_with("attn_k")))
      tensor = with_pairs_adjacent(tensor, read_key_size({model.metadata, fmt::format("{}.", architecture.name)}));
    // Its scale is alpha over the rank's root, and GGUF's is over the rank.
    if (is_up && config.get("use_rslora", false))
      tensor = map_values(
          tensor, [root = std::sqrt(static_cast<float>(tensor.columns()))](float value) { return value * root; });
    tensor.name = module + (is_up ? ".weight.lora_b" : ".weight.lora_a");
    adapter.tensors[tensor.name] = tensor;
  }
  adapter.metadata.set("general.type", std::string("adapter"));
  adapter.metadata.set("adapter.type", std::string("lora"));
  adapter.metadata.set("adapter.lora.alpha", Settings(config, "").positive("lora_alpha", 8));
  return adapter;
}

}  // namespace puna
