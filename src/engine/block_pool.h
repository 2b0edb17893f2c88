#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "program/runner.h"

namespace puna {

/// Counts who holds each block of each stream group.
class BlockPool {
 public:
  /// In a block table, a block that has been given back.
  static constexpr int32_t none = -1;

  BlockPool(Runner& runner, std::span<const size_t> group_blocks);

  const Program& program() const { return runner_.program(); }
  const std::vector<StreamGroup>& groups() const { return program().groups; }

  int32_t take(size_t group);
  void share(size_t group, int32_t block);
  void release(size_t group, int32_t block);
  /// The block itself if it has one holder. Otherwise the caller's share is exchanged for a copy.
  int32_t make_private(size_t group, int32_t block);

  bool is_shared(size_t group, int32_t block) const { return counts_[group].holders[block] > 1; }

  size_t block_bytes(size_t group) const { return runner_.block_bytes(group); }
  void read(size_t group, int32_t block, std::span<std::byte> into) { runner_.read_block(group, block, into); }
  void write(size_t group, int32_t block, std::span<const std::byte> from) { runner_.write_block(group, block, from); }

  size_t capacity(size_t group) const { return counts_[group].capacity; }
  size_t free_blocks(size_t group) const { return capacity(group) - blocks_in_use(group); }
  size_t bytes_in_use() const;
  size_t blocks_in_use(size_t group) const { return counts_[group].holders.size() - counts_[group].released.size(); }

 private:
  struct Counts {
    size_t capacity = 0;
    std::vector<uint32_t> holders;  // of each block that has ever been used
    std::vector<int32_t> released;  // taken again before new ones, whose memory is not committed yet
  };

  Runner& runner_;
  std::vector<Counts> counts_;  // by group
};

}  // namespace puna
