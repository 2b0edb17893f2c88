#pragma once

#include "backends/devices.h"
#include "backends/gpu_link.h"

// What backends/gpus.cpp asks of this back end. Each fails with the reason.
namespace puna::cuda {

std::vector<GpuClass> list_cards();
GpuFacts describe_card(size_t index);
std::unique_ptr<Device> open_card(size_t index, const GpuOptions& options);
double measure_bandwidth(size_t index);
/// None unless all are this back end's.
std::vector<std::unique_ptr<GpuLink>> link_cards(std::span<Device* const> cards);

}  // namespace puna::cuda
