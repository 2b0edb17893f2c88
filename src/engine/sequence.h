#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/block_pool.h"

namespace puna {

/// Whether a sequence can go back only to a snapshot, since it has a window or a recurrence.
bool forgets_earlier_states(std::span<const StreamGroup> groups);

/// One for each adapter, or none for the program's own.
using AdapterScales = std::vector<float>;

/// What a model remembers of one run of tokens: a table of blocks for each group of streams.
///
/// A copy is a fork. The two share their blocks until one of them writes, so it also serves as a snapshot, and
/// assigning a snapshot back rolls a sequence back exactly.
class Sequence {
 public:
  explicit Sequence(BlockPool& pool, AdapterScales scales = {});
  /// A sequence of a length whose state is known. `block(group)` gives each block that it needs, group by group and in
  /// order, and hands over one share of it.
  Sequence(BlockPool& pool, size_t length, size_t source_length, const std::function<int32_t(size_t group)>& block);
  Sequence(const Sequence& other);
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence other) noexcept;
  ~Sequence();

  size_t length() const { return length_; }
  const AdapterScales& adapter_scales() const { return adapter_scales_; }
  /// Its first tokens, which an encoder has read together.
  size_t source_length() const { return source_length_; }

  /// False when the state at that length is gone: a window has moved on, a recurrence has overwritten it, or it is
  /// within the source.
  bool can_truncate(size_t length) const;
  void truncate(size_t length);

  /// How many blocks `reserve` would take from the pool.
  size_t blocks_needed(size_t group, size_t count) const;
  /// Of all its blocks, shared or not.
  size_t bytes() const;
  /// Makes blocks for `count` more tokens, and makes them this sequence's alone.
  void reserve(size_t count);
  /// Counts tokens that a step has written.
  void advance(size_t count) { length_ += count; }
  /// Gives back the blocks that the windows have moved past, once nothing more reads the last step's rows.
  void leave_windows();
  void advance_over_source(size_t count) { advance(source_length_ = count); }
  /// Counts some of the drafts that a step has written, and gives back the blocks of the others. A recurrence has
  /// taken in all of them.
  void keep(size_t drafts) {
    advance(drafts);
    truncate(length_);
  }
  std::span<const int32_t> blocks(size_t group) const { return tables_[group]; }

 private:
  void release(size_t group, size_t first, size_t end);

  BlockPool* pool_;
  std::vector<std::vector<int32_t>> tables_;  // by group
  size_t length_ = 0;
  size_t source_length_ = 0;
  AdapterScales adapter_scales_;
};

}  // namespace puna
