#pragma once

#include "formats/checkpoint.h"

namespace puna {

/// The checkpoint as llama.cpp's converter would store it, ready for write_gguf: large matrices in `type`, which is
/// F32, F16 or BF16, and all else in F32. Nothing is read until it is written, which fails on a weight that overflows.
///
/// Fails at once on a model that could not be run.
Checkpoint convert_checkpoint(Checkpoint checkpoint, const TensorType& type);
/// The same for a projector.
Checkpoint convert_projector(Checkpoint projector, const TensorType& type);

}  // namespace puna
