#include "backends/cuda/device.h"
#include "backends/self_check.h"
#include "base/error.h"

namespace puna {
namespace {

/// What a GPU back end gives.
struct GpuKind {
  std::string_view prefix;
  size_t (*count)();
  GpuFacts (*describe)(size_t index);
  std::unique_ptr<Device> (*open)(size_t index, const GpuOptions& options);
  double (*measure_bandwidth)(size_t index);
};

GpuKind built_kind() {
#ifdef PUNA_CUDA
  return {"CUDA", cuda::count_cards, cuda::describe_card, cuda::open_card, cuda::measure_bandwidth};
#else
  throw NoGpu("this build has no CUDA back end, which needs nvcc");
#endif
}

}  // namespace

std::vector<std::string> list_gpus() {
  const GpuKind kind = built_kind();
  std::vector<std::string> names(kind.count());
  if (names.empty()) throw NoGpu("the driver finds no GPU");
  for (size_t index = 0; index < names.size(); ++index) names[index] = fmt::format("{}{}", kind.prefix, index);
  return names;
}

GpuFacts describe_gpu(size_t index) { return built_kind().describe(index); }
double measure_gpu_bandwidth(size_t index) { return built_kind().measure_bandwidth(index); }

std::unique_ptr<Device> make_gpu_device(size_t index, const GpuOptions& options) {
  std::unique_ptr<Device> device = built_kind().open(index, options);
  check_against_reference(*device);
  if (options.profile) options.profile->clear();
  return device;
}

}  // namespace puna
