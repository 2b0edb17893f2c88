#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "program/device.h"
#include "program/profile.h"

namespace puna {

class ThreadPool;

struct CpuOptions {
  size_t threads = 0;        // 0 for one on each physical core that the process may use
  size_t batch_threads = 0;  // for steps with a prompt in them; 0 for the same as `threads`
  /// The most to keep packed in memory; by default, what fits. The other weights are read from their files at each
  /// step.
  std::optional<size_t> weight_bytes;
  size_t most_bytes = SIZE_MAX;      // to take of the memory that is free
  std::shared_ptr<ThreadPool> pool;  // to share with other devices, whose size then limits the threads
  std::shared_ptr<Profile> profile;  // if set, each op is timed into it
  std::string instruction_set;       // empty for PUNA_ISA, or else the best that the machine has
};

std::unique_ptr<Device> make_cpu_device(const CpuOptions& options = {});
/// The one that such a device would have.
std::shared_ptr<ThreadPool> make_thread_pool(const CpuOptions& options);
/// The instruction sets that this machine can run, best first.
std::vector<std::string> cpu_instruction_sets();
/// The one that these options choose.
std::string cpu_instruction_set(const CpuOptions& options = {});
/// Bytes a second that these threads read from memory: the ceiling for decoding. It takes a moment.
double measure_read_bandwidth(const CpuOptions& options = {});

struct GpuOptions {
  size_t margin = 0;             // of its free memory, which is left to others
  size_t most_bytes = SIZE_MAX;  // to take of it
  std::shared_ptr<Profile> profile;
};

struct GpuFacts {
  std::string model;
  size_t total_bytes = 0;
  size_t free_bytes = 0;
};

/// The machine has no GPU for this build, as opposed to one whose driver is at fault.
class NoGpu : public Error {
 public:
  using Error::Error;
};

enum class GpuClass : uint8_t { discrete, integrated, software };

struct GpuEntry {
  std::string name;  // such as "CUDA0"
  GpuClass kind;
};

/// "CUDA" and "Vulkan", the preferred first, whether or not this build has them.
std::vector<std::string_view> gpu_back_ends();
/// Fails with the reason when there is none. The functions below take one of these names.
std::vector<GpuEntry> list_gpus(std::string_view back_end);
GpuFacts describe_gpu(std::string_view name);
/// Fails when the card cannot be opened, or gets a short program wrong.
std::unique_ptr<Device> make_gpu_device(std::string_view name, const GpuOptions& options = {});
/// Bytes a second that a copy moves in the card's memory.
double measure_gpu_bandwidth(std::string_view name);

/// Slow and plain: the meaning that every other device is tested against.
std::unique_ptr<Device> make_reference_device();

}  // namespace puna
