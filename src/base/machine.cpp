#include "base/machine.h"

#include <sys/resource.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif
#if defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <vector>

#include "base/strings.h"
#include "base/topology.h"

namespace puna {
namespace {

namespace fs = std::filesystem;

#if defined(__APPLE__)
std::optional<int> system_setting(const char* name) {
  int value = 0;
  size_t size = sizeof(value);
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 ? std::optional(value) : std::nullopt;
}
#endif

/// The number at the start of a file, or after the word `key`. Nothing for "max", -1 or a missing file.
std::optional<size_t> read_number(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && word != key && file >> word;) {
  }
  int64_t number = -1;
  return file >> number && number >= 0 ? std::optional(static_cast<size_t>(number)) : std::nullopt;
}

void lower(std::optional<size_t>& limit, size_t value) { limit = std::min(limit.value_or(value), value); }

void read_quota(const fs::path& group, GroupLimits& limits) {
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota > 0 && period > 0) lower(limits.processors, static_cast<size_t>(std::max<int64_t>(quota / period, 1)));
}

void read_memory_limit(const fs::path& group, GroupLimits& limits) {
  for (const auto& [limit_file, used_key] : {std::pair{"memory.max", "anon"}, {"memory.limit_in_bytes", "total_rss"}}) {
    if (const std::optional<size_t> limit = read_number(group / limit_file)) {
      lower(limits.free_bytes, *limit - std::min(*limit, read_number(group / "memory.stat", used_key).value_or(0)));
    }
  }
}

}  // namespace

GroupLimits read_group_limits(const fs::path& root) {
  GroupLimits limits;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "0::/path" under v2, and "4:cpu,cpuacct:/path" under v1, where the controllers name the mount.
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const fs::path path = line.substr(fields[0].size() + fields[1].size() + 2);
    for (fs::path level = path.relative_path();; level = level.parent_path()) {
      const fs::path group = root / "sys/fs/cgroup" / fields[1] / level;
      read_quota(group, limits);
      read_memory_limit(group, limits);
      if (level.empty()) break;
    }
  }
  return limits;
}

size_t usable_cores() {
  const Topology topology;
  const Bitmap mask = bound_processors(topology);
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  size_t cores = 0;
  for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology.get(), depth, 0); core != nullptr; core = core->next_cousin) {
    if (hwloc_bitmap_intersects(core->cpuset, mask.get()) != 0) ++cores;
  }
  return std::clamp<size_t>(read_group_limits().processors.value_or(cores), 1, std::max<size_t>(cores, 1));
}

size_t host_cores() {
  const Topology topology;
  const size_t cores =
      hwloc_get_nbobjs_by_depth(topology.get(), hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE));
  return std::clamp<size_t>(read_group_limits().processors.value_or(cores), 1, std::max<size_t>(cores, 1));
}

int process_id() { return getpid(); }

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

size_t installed_memory() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)); }

size_t free_memory() {
  const size_t installed = installed_memory();
#if defined(__APPLE__)
  return installed / 100 * static_cast<size_t>(system_setting("kern.memorystatus_level").value_or(100));
#else
  const size_t available = read_number("/proc/meminfo", "MemAvailable:").value_or(installed / 1024) * 1024;
  return std::min(available, read_group_limits().free_bytes.value_or(available));
#endif
}

void return_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

std::string processor_name() {
  const Topology topology;
  hwloc_obj_t package = hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_PACKAGE, 0);
  const char* name = package == nullptr ? nullptr : hwloc_obj_get_info_by_name(package, "CPUModel");
  return name == nullptr ? "CPU" : std::string(trim(name));
}

ArmFeatures arm_features() {
#if defined(__APPLE__)
  const auto has = [](const char* name) { return system_setting(name).value_or(0) != 0; };
  return {has("hw.optional.arm.FEAT_DotProd"), has("hw.optional.arm.FEAT_I8MM")};
#elif defined(__aarch64__)
  return {(getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0};
#else
  return {};
#endif
}

void allow_many_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace puna
