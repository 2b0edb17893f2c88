#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "program/plan.h"

namespace puna {

/// A plan with its memory taken and its weights loaded, ready to replay.
class Executor {
 public:
  /// `group_blocks` is the number of blocks in each stream group.
  Executor(Plan plan, std::span<const size_t> group_blocks);

  const Program& program() const { return plan_.program; }

  /// Fills an input from the start of `first_row`.
  void write(const Value& input, std::span<const std::byte> bytes, size_t first_row = 0);
  void run(const RowCounts& rows);
  /// An output of the last run, valid until the next.
  std::span<const float> read(const Value& output);

  void copy_block(size_t group, int32_t from, int32_t to);
  /// The size of a block on all devices together, and its bytes in their own layouts.
  size_t block_bytes(size_t group) const;
  void read_block(size_t group, int32_t block, std::span<std::byte> into);
  void write_block(size_t group, int32_t block, std::span<const std::byte> from);

 private:
  struct State {
    std::unique_ptr<Buffer> buffer;
    size_t block_bytes = 0;
  };
  struct DeviceMemory {
    std::unique_ptr<Buffer> arena;
    std::vector<State> states;  // by group
    Bindings bindings;
  };

  DeviceMemory allocate(size_t device, std::span<const size_t> group_blocks) const;
  std::span<const std::byte> read_bytes(const Value& value);

  Plan plan_;
  std::vector<DeviceMemory> memories_;  // by device
  std::vector<std::unique_ptr<Segment>> segments_;
  RowCounts rows_;
};

}  // namespace puna
