#pragma once

#include <cstdint>
#include <span>

#include "program/plan.h"

namespace puna {

/// Replays a program: one Executor, or one that leads others, each of which has a share. Calls take effect in their
/// order.
class Runner {
 public:
  virtual ~Runner() = default;

  /// Of the share that has the outputs.
  virtual const Plan& plan() const = 0;
  const Program& program() const { return plan().program; }

  /// Fills an input from the start of `first_row`.
  virtual void write(const Value& input, std::span<const std::byte> bytes, size_t first_row = 0) = 0;
  virtual void run(const RowCounts& rows, Stage stage = Stage::main) = 0;
  /// An output of the last run, or some of its rows. It is valid until the next run or read.
  virtual std::span<const float> read(const Value& output, size_t first_row = 0, size_t most_rows = SIZE_MAX) = 0;

  /// How many runs can be under way at once. With one, `run` returns when it is done.
  virtual size_t depth() const { return 1; }
  /// Finishes all but the `later` last runs, which are fewer than the depth. Until the next run, `read` is then of the
  /// one before those.
  virtual void await(size_t /*later*/) {}

  virtual void copy_block(size_t group, int32_t from, int32_t to) = 0;
  /// The size of a block on all devices together, and its bytes in their own layouts.
  virtual size_t block_bytes(size_t group) const = 0;
  /// These two finish all runs first.
  virtual void read_block(size_t group, int32_t block, std::span<std::byte> into) = 0;
  virtual void write_block(size_t group, int32_t block, std::span<const std::byte> from) = 0;
};

}  // namespace puna
