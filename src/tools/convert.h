#pragma once

#include "formats/checkpoint.h"

namespace puna {

/// llama.cpp multiplies by these matrices in any type. It reads all other tensors only as F32.
bool takes_any_type(const Tensor& tensor);

/// As `cast`, but reading fails on a weight that would become infinite.
Tensor cast_without_overflow(const Tensor& tensor, const TensorType& type);

/// Fails on a model or a projector that could not be run.
void require_runnable(const Checkpoint& checkpoint);

/// Makes F32 all floats that llama.cpp reads only so, and adds the keys that its converter writes. Nothing is read
/// until it is written.
void store_as_gguf(Checkpoint& checkpoint);

/// The same, with the other floats in `type`, which is F32, F16 or BF16.
Checkpoint convert_checkpoint(Checkpoint checkpoint, const TensorType& type);

}  // namespace puna
