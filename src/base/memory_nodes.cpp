#include "base/memory_nodes.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/pages.h"
#include "base/topology.h"

namespace puna {
namespace {

Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

bool has_users_policy(const Topology& topology) {
  hwloc_membind_policy_t policy = HWLOC_MEMBIND_DEFAULT;
  hwloc_get_membind(topology.get(), empty_bitmap().get(), &policy, HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET);
  return policy == HWLOC_MEMBIND_BIND || policy == HWLOC_MEMBIND_INTERLEAVE;
}

}  // namespace

struct MemoryNodes::Machine {
  struct Node {
    hwloc_const_nodeset_t memory;
    Bitmap processors;
    size_t end;  // its processors, and those of the nodes before it
  };

  void place(std::span<std::byte> memory, hwloc_const_nodeset_t where, hwloc_membind_policy_t policy) const {
    hwloc_set_area_membind(topology.get(), memory.data(), memory.size(), where, policy, HWLOC_MEMBIND_BYNODESET);
  }

  Topology topology;
  std::vector<Node> nodes;  // none, or at least two
};

MemoryNodes::MemoryNodes() : machine_(std::make_unique<Machine>()) {
  const Topology& topology = machine_->topology;
  if (has_users_policy(topology)) return;
  const Bitmap left = bound_processors(topology);
  size_t count = 0;
  for (hwloc_obj_t node = hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_NUMANODE, 0); node != nullptr;
       node = node->next_cousin) {
    // Processors that have several kinds of memory go to the first, which is the ordinary one.
    Bitmap processors = empty_bitmap();
    hwloc_bitmap_and(processors.get(), node->cpuset, left.get());
    hwloc_bitmap_andnot(left.get(), left.get(), processors.get());
    if (const int own = hwloc_bitmap_weight(processors.get()); own > 0)
      machine_->nodes.push_back({node->nodeset, std::move(processors), count += static_cast<size_t>(own)});
  }
  if (machine_->nodes.size() < 2) machine_->nodes.clear();
}

MemoryNodes::~MemoryNodes() = default;

size_t MemoryNodes::node_of(size_t worker, size_t workers) const {
  const auto& nodes = machine_->nodes;
  if (nodes.empty()) return 0;
  const size_t processor = worker * nodes.back().end / workers;
  return static_cast<size_t>(std::ranges::upper_bound(nodes, processor, {}, &Machine::Node::end) - nodes.begin());
}

std::vector<std::span<std::byte>> MemoryNodes::parts_of(std::span<std::byte> memory, size_t workers) const {
  const auto& nodes = machine_->nodes;
  if (nodes.empty() || workers < nodes.size() || memory.size() < 2 * huge_page * nodes.size()) return {};
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  const size_t least = round_up(address, huge_page) - address;
  const size_t most = (address + memory.size()) / huge_page * huge_page - address;
  std::vector<std::span<std::byte>> parts;
  size_t begin = least;
  for (const Machine::Node& node : nodes) {
    const size_t exact = memory.size() * divide_up(node.end * workers, nodes.back().end) / workers;
    const size_t end =
        std::clamp((address + exact + huge_page / 2) / huge_page * huge_page, address + least, address + most) -
        address;
    parts.push_back(memory.subspan(begin, end - begin));
    begin = end;
  }
  return parts;
}

void MemoryNodes::bind_this_thread(size_t node) const {
  if (machine_->nodes.empty()) return;
  hwloc_set_cpubind(machine_->topology.get(), machine_->nodes[node].processors.get(), HWLOC_CPUBIND_THREAD);
}

void MemoryNodes::interleave(std::span<std::byte> memory) const {
  if (machine_->nodes.empty()) return;
  const Bitmap all = empty_bitmap();
  for (const Machine::Node& node : machine_->nodes) hwloc_bitmap_or(all.get(), all.get(), node.memory);
  machine_->place(memory, all.get(), HWLOC_MEMBIND_INTERLEAVE);
}

void MemoryNodes::divide(std::span<std::byte> memory, size_t workers) const {
  const std::vector<std::span<std::byte>> parts = parts_of(memory, workers);
  // Without the strict flag this is only a preference, so a full node borrows from another.
  for (size_t node = 0; node < parts.size(); ++node)
    machine_->place(parts[node], machine_->nodes[node].memory, HWLOC_MEMBIND_BIND);
}

}  // namespace puna
