#include "engine/block_pool.h"

#include "base/error.h"

namespace puna {

BlockPool::BlockPool(Runner& runner, std::span<const size_t> group_blocks) : runner_(runner) {
  for (const size_t capacity : group_blocks) {
    Counts& counts = counts_.emplace_back(Counts{.capacity = capacity});
    counts.holders.reserve(capacity);
    counts.released.reserve(capacity);
  }
}

int32_t BlockPool::take(size_t group) {
  Counts& counts = counts_[group];
  if (counts.released.empty()) {
    if (counts.holders.size() == counts.capacity) fail("all {} blocks of the state pool are in use", counts.capacity);
    counts.released.push_back(static_cast<int32_t>(counts.holders.size()));
    counts.holders.push_back(0);
  }
  const int32_t block = counts.released.back();
  counts.released.pop_back();
  counts.holders[block] = 1;
  return block;
}

void BlockPool::share(size_t group, int32_t block) {
  if (block != none) ++counts_[group].holders[block];
}

void BlockPool::release(size_t group, int32_t block) {
  if (block != none && --counts_[group].holders[block] == 0) counts_[group].released.push_back(block);
}

size_t BlockPool::bytes_in_use() const {
  size_t bytes = 0;
  for (size_t group = 0; group < counts_.size(); ++group) bytes += blocks_in_use(group) * block_bytes(group);
  return bytes;
}

int32_t BlockPool::make_private(size_t group, int32_t block) {
  if (!is_shared(group, block)) return block;
  const int32_t copy = take(group);
  runner_.copy_block(group, block, copy);
  release(group, block);
  return copy;
}

}  // namespace puna
