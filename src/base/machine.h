#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace puna {

/// What the process's control group and its ancestors allow, under cgroup v1 or v2.
struct GroupLimits {
  std::optional<size_t> processors;  // the quota, rounded down, at least 1
  std::optional<size_t> free_bytes;  // the limit, less what cannot be reclaimed
};

/// `root` stands for "/", so that tests can lay out their own /proc and /sys.
GroupLimits read_group_limits(const std::filesystem::path& root = "/");

/// The physical cores in the affinity mask, or the control group's quota if that is less.
size_t usable_cores();
/// The same, if the process were not bound to some of them.
size_t host_cores();
size_t installed_memory();
/// What the process can still take without swapping or passing its control group's limit.
size_t free_memory();
/// Hands the system what the allocator has kept of freed memory.
void return_free_memory();
std::string processor_name();
std::string host_name();
int process_id();

struct ArmFeatures {
  bool dot_product = false;
  bool byte_matrices = false;  // i8mm
};
/// None on other processors.
ArmFeatures arm_features();

/// Raises the limit on open files, which is often 1,024, as far as the system lets a process.
void allow_many_files();

}  // namespace puna
