#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/devices.h"
#include "cluster/link.h"
#include "cluster/split.h"
#include "engine/offload.h"

namespace puna {

struct SplitOptions {
  /// By default, ranks split by layer, and so do GPUs if the user has named several or one is too small.
  std::optional<cluster::SplitMode> mode;
  /// By GPU or by rank. By default, GPUs that split by layer go by their free memory, and all others are equal.
  std::vector<double> proportions;
  std::shared_ptr<cluster::Link> ranks;  // of a job that mpirun started; each uses one GPU at most
  size_t host_rank = 0;                  // which chooses among the GPUs
  std::chrono::seconds patience{30};     // with a silent rank
};

struct HardwareOptions {
  CpuOptions cpu;
  /// The GPUs to choose from, by name; by default, all.
  std::optional<std::vector<std::string>> gpus;
  size_t main_gpu = 0;  // among those
  /// By default 1 GiB, or a quarter of that when the user has chosen the layers.
  std::optional<size_t> gpu_margin;
  size_t most_gpu_bytes = SIZE_MAX;
  OffloadOptions offload;
  SplitOptions split;
  bool is_companion = false;  // of the model's main GPU
  /// Those that the user gave, for the notice that there is no GPU.
  std::vector<std::string> gpu_flags;
};

/// A line for each device that a model could run on.
std::string describe_devices();

/// The devices of one model, or of one share of it: the CPU, and before it any GPU that works.
class Hardware {
 public:
  explicit Hardware(HardwareOptions options);

  std::span<Device* const> devices() const { return devices_; }
  /// Its name, if one is used.
  std::optional<std::string> gpu() const { return uses_gpu() ? std::optional(gpu_->name()) : std::nullopt; }

  const HardwareOptions& options() const { return options_; }
  /// Those that the options allow, in their order, which may include the one that is used.
  const std::vector<std::string>& allowed_gpus() const { return allowed_gpus_; }
  size_t main_gpu() const { return main_gpu_; }

  /// For a share that ends so many layers before the model does, since -ngl counts from there.
  void leave_out_last_layers(size_t count);
  /// Shares a program out so that it fits with these limits. It gives up a GPU that has room for nothing.
  void place(Program& program, const DecoderLimits& limits);
  /// Places another recording of the same model likewise.
  void place_again(Program& program) const;
  /// Shares out a second model's program, before the first one's.
  void place_beside(Program& program, const DecoderLimits& limits, const OffloadOptions& offload);
  /// For a program that goes wholly to the GPU or not at all, likewise before the first. False, with a notice that
  /// has its name, if it is to run on the CPU.
  bool place_whole(const Program& program, const DecoderLimits& limits, std::string_view name);
  /// Says what each device holds, and which ops the GPU lacks.
  void report(const Plan& plan, const DecoderLimits& limits, std::string_view purpose = "") const;

 private:
  void open_gpu();
  bool uses_gpu() const { return devices_.size() > 1; }

  HardwareOptions options_;
  std::vector<std::string> allowed_gpus_;
  size_t main_gpu_ = 0;
  std::unique_ptr<Device> cpu_;
  std::unique_ptr<Device> gpu_;
  std::vector<Device*> devices_;
  HostShare share_;
  bool is_shared_ = false;  // with a second model
};

}  // namespace puna
