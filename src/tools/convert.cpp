#include "tools/convert.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "formats/transforms.h"
#include "models/model.h"
#include "models/projector.h"

namespace puna {
namespace {

/// llama.cpp multiplies by these matrices in any type. It reads all other tensors only as F32.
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

/// The values of general.file_type.
uint32_t file_type(const TensorType& type) { return &type == &types::f32 ? 0 : &type == &types::f16 ? 1 : 32; }

Checkpoint store_as(Checkpoint checkpoint, const TensorType& type, const std::string& kind) {
  for (auto& [name, tensor] : checkpoint.tensors) {
    if (tensor.type->is_float()) tensor = cast_without_overflow(tensor, takes_any_type(tensor) ? type : types::f32);
  }
  checkpoint.metadata.set("general.type", kind);
  checkpoint.metadata.set("general.file_type", file_type(type));
  checkpoint.metadata.set("general.quantization_version", uint32_t{2});
  return checkpoint;
}

}  // namespace

Checkpoint convert_checkpoint(Checkpoint checkpoint, const TensorType& type) {
  record_model(checkpoint, 1, {}, true);
  return store_as(std::move(checkpoint), type, "model");
}

Checkpoint convert_projector(Checkpoint projector, const TensorType& type) {
  record_projector(projector, read_projector_shape(projector));
  return store_as(std::move(projector), type, "mmproj");
}

}  // namespace puna
