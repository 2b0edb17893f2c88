#pragma once

#include "formats/checkpoint.h"
#include "layers/settings.h"

namespace puna {

/// Joins the parts of each quantized weight into one tensor: MXFP4 as it is, and FP8 times its scales as BF16.
/// Fails on any other scheme.
void import_quantized(const Settings& config, decltype(Checkpoint::tensors)& tensors);

}  // namespace puna
