#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace puna {

/// The machine's NUMA nodes, as far as the process may use their processors. Workers and memory are dealt to them in
/// the same order and shares, so a worker's part of a matrix lies on its own node.
///
/// Nothing is placed on a machine with one node, or when the user has bound or interleaved its memory, as numactl can.
/// A placement that the system refuses costs only speed, and is passed over.
class MemoryNodes {
 public:
  MemoryNodes();
  ~MemoryNodes();
  MemoryNodes(const MemoryNodes&) = delete;
  MemoryNodes& operator=(const MemoryNodes&) = delete;

  /// Each node gets consecutive workers, in proportion to its processors.
  size_t node_of(size_t worker, size_t workers) const;
  /// By node, the huge pages within `memory` that its workers read, if each reads an equal run. None for memory that is
  /// too small to divide.
  std::vector<std::span<std::byte>> parts_of(std::span<std::byte> memory, size_t workers) const;

  /// The thread may still move among the node's processors.
  void bind_this_thread(size_t node) const;
  /// These two are for memory that is not touched yet. The first takes its pages from each node in turn.
  void interleave(std::span<std::byte> memory) const;
  void divide(std::span<std::byte> memory, size_t workers) const;

 private:
  struct Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace puna
