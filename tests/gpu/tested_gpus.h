#pragma once

#include "backends/op_harness.h"
#include "runtime/hardware.h"

namespace puna::testing {

/// The one that PUNA_DEVICE names, or else those of the first back end that has any. They stay open, since a driver
/// takes long to open one and to compile for it.
const std::vector<std::unique_ptr<Device>>& tested_gpus();
inline Device& first_gpu() { return *tested_gpus().front(); }

/// As the CPU does. The other back end rounds them to halves.
inline bool rounds_inputs_to_bytes() { return first_gpu().name().starts_with("Vulkan"); }
inline double gpu_tolerance(Tolerance tolerance) {
  return rounds_inputs_to_bytes() ? std::max(tolerance.cpu, tolerance.gpu) : tolerance.gpu;
}

/// With the first of them, unless the options choose.
inline HardwareOptions on_gpu(HardwareOptions options = {}) {
  if (!options.gpus) options.gpus = {first_gpu().name()};
  return options;
}

}  // namespace puna::testing
