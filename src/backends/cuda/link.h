#pragma once

#include <memory>
#include <span>
#include <vector>

#include "backends/cuda/gpu.h"
#include "backends/gpu_link.h"

namespace puna::cuda {

std::vector<std::unique_ptr<GpuLink>> make_links(std::span<Gpu* const> gpus);

}  // namespace puna::cuda
