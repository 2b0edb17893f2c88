#include <algorithm>
#include <array>

#include "backends/cuda/device.h"
#include "backends/gpu_link.h"
#include "backends/self_check.h"
#include "backends/vulkan/device.h"
#include "base/error.h"

namespace puna {
namespace {

struct BackEnd {
  std::string_view name;
  std::string_view compiler;
  // These are null if it is not built.
  std::vector<GpuClass> (*list)() = nullptr;
  GpuFacts (*describe)(size_t index) = nullptr;
  std::unique_ptr<Device> (*open)(size_t index, const GpuOptions& options) = nullptr;
  double (*measure_bandwidth)(size_t index) = nullptr;
  std::vector<std::unique_ptr<GpuLink>> (*link)(std::span<Device* const> gpus) = nullptr;  // or has no such way
};

constexpr std::array back_ends = {
#ifdef PUNA_CUDA
    BackEnd{"CUDA", "nvcc", cuda::list_cards, cuda::describe_card, cuda::open_card, cuda::measure_bandwidth,
            cuda::link_cards},
#else
    BackEnd{"CUDA", "nvcc"},
#endif
#ifdef PUNA_VULKAN
    BackEnd{"Vulkan", "glslc", vulkan::list_cards, vulkan::describe_card, vulkan::open_card, vulkan::measure_bandwidth},
#else
    BackEnd{"Vulkan", "glslc"},
#endif
};

std::pair<const BackEnd&, size_t> find_gpu(std::string_view name) {
  for (const BackEnd& back_end : back_ends) {
    if (!name.starts_with(back_end.name)) continue;
    const std::vector<GpuEntry> gpus = list_gpus(back_end.name);
    const auto found = std::ranges::find(gpus, name, &GpuEntry::name);
    if (found != gpus.end()) return {back_end, static_cast<size_t>(found - gpus.begin())};
  }
  fail("there is no GPU named {}", quote(name));
}

}  // namespace

std::vector<std::string_view> gpu_back_ends() { return {back_ends[0].name, back_ends[1].name}; }

std::vector<GpuEntry> list_gpus(std::string_view back_end) {
  const BackEnd& own = *std::ranges::find(back_ends, back_end, &BackEnd::name);
  if (own.list == nullptr)
    throw NoGpu(fmt::format("this build has no {} back end, which needs {}", own.name, own.compiler));
  std::vector<GpuEntry> gpus;
  for (const GpuClass kind : own.list()) gpus.push_back({fmt::format("{}{}", own.name, gpus.size()), kind});
  return gpus;
}

GpuFacts describe_gpu(std::string_view name) {
  const auto [back_end, index] = find_gpu(name);
  return back_end.describe(index);
}

double measure_gpu_bandwidth(std::string_view name) {
  const auto [back_end, index] = find_gpu(name);
  return back_end.measure_bandwidth(index);
}

std::unique_ptr<Device> make_gpu_device(std::string_view name, const GpuOptions& options) {
  const auto [back_end, index] = find_gpu(name);
  std::unique_ptr<Device> device = back_end.open(index, options);
  check_against_reference(*device);
  if (options.profile) options.profile->clear();
  return device;
}

std::vector<std::unique_ptr<GpuLink>> link_gpus(std::span<Device* const> gpus) {
  for (const BackEnd& back_end : back_ends) {
    if (back_end.link == nullptr) continue;
    if (std::vector<std::unique_ptr<GpuLink>> links = back_end.link(gpus); !links.empty()) return links;
  }
  return {};
}

}  // namespace puna
