#include "tools/convert.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/transforms.h"
#include "models/model.h"
#include "models/projector.h"
#include "tools/presets.h"

namespace puna {

bool takes_any_type(const Tensor& tensor) {
  constexpr std::array exceptions = {
      "norm.weight",   "ffn_gate_inp.weight",       "position_embd.weight",  "token_types.weight",
      "conv1d.weight", "conv1d_q.weight",           "conv1d_k.weight",       "conv1d_v.weight",
      "conv.weight",   "ffn_gate_inp_shexp.weight", "attn_rel_b.weight",     "_ape.weight",
      "_fn.weight",    "time_mix_first.weight",     "time_mix_decay.weight", "patch_embd.weight"};
  return tensor.shape.size() > 1 && tensor.name.ends_with(".weight") &&
         tensor.name.find("_lerp_") == std::string::npos &&
         std::ranges::none_of(exceptions, [&](const char* ending) { return tensor.name.ends_with(ending); });
}

Tensor cast_without_overflow(const Tensor& tensor, const TensorType& type) {
  if (&type != &types::f16 || tensor.type == &type) return cast(tensor, type);
  const auto checked = [name = tensor.name](float value) {
    constexpr float rounds_to_infinity = 65520;
    if (std::abs(value) >= rounds_to_infinity) fail("tensor {} holds {}, too large for F16; use BF16", name, value);
    return value;
  };
  return cast(map_values(tensor, checked), type);
}

void require_runnable(const Checkpoint& checkpoint) {
  is_projector(checkpoint) ? record_projector(checkpoint, read_projector_shape(checkpoint))
                           : record_model(checkpoint, 1, {}, true);
}

void store_as_gguf(Checkpoint& checkpoint) {
  if (const auto kind = checkpoint.metadata.get<std::string>("general.type", "");
      kind == "adapter" || kind == "imatrix")
    fail("the file is an {}, and only a model's type can be changed", kind);
  for (auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.type->is_float() && !takes_any_type(tensor)) tensor = cast(tensor, types::f32);
  }
  checkpoint.metadata.set("general.type", std::string(is_projector(checkpoint) ? "mmproj" : "model"));
  checkpoint.metadata.set("general.quantization_version", uint32_t{2});
}

Checkpoint convert_checkpoint(Checkpoint checkpoint, const TensorType& type) {
  store_as_gguf(checkpoint);
  for (auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.type->is_float() && takes_any_type(tensor)) tensor = cast_without_overflow(tensor, type);
  }
  checkpoint.metadata.set("general.file_type", find_preset(type.name)->file_type);
  return checkpoint;
}

}  // namespace puna
