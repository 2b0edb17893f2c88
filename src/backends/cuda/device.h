#pragma once

#include "backends/devices.h"

// What backends/gpus.cpp asks of this back end. Each fails with the reason.
namespace puna::cuda {

std::vector<GpuClass> list_cards();
GpuFacts describe_card(size_t index);
std::unique_ptr<Device> open_card(size_t index, const GpuOptions& options);
double measure_bandwidth(size_t index);

}  // namespace puna::cuda
