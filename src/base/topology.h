#pragma once

#include <hwloc.h>

#include <memory>

#include "base/error.h"

// For the files of this folder alone, so that no other needs hwloc.
namespace puna {

class Topology {
 public:
  Topology() {
    if (hwloc_topology_init(&topology_) != 0 || hwloc_topology_load(topology_) != 0) {
      fail_with_errno("cannot read the machine's processors");
    }
  }
  ~Topology() { hwloc_topology_destroy(topology_); }
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  hwloc_topology_t get() const { return topology_; }

 private:
  hwloc_topology_t topology_ = nullptr;
};

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

inline Bitmap bound_processors(const Topology& topology) {
  Bitmap mask(hwloc_bitmap_alloc_full(), hwloc_bitmap_free);
  // Where there are no affinity masks this fails and leaves every processor in.
  hwloc_get_cpubind(topology.get(), mask.get(), HWLOC_CPUBIND_PROCESS);
  return mask;
}

}  // namespace puna
