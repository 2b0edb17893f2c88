#pragma once

#include <cstdint>
#include <span>

#include "cluster/link.h"
#include "program/runner.h"

// The leader's calls of a Runner, written down so that every member can make them on its own share.
namespace puna::cluster {

struct Order {
  enum class Kind : uint8_t { write, run, copy_block, read_block, write_block, end };
  Kind kind = Kind::end;
  Stage stage = Stage::main;
  Value input;
  size_t first_row = 0;
  RowCounts rows;
  size_t group = 0;
  int32_t block = 0;
  int32_t copy = 0;  // the block that becomes a copy of that one
  size_t bytes = 0;  // that follow
};

void append(Bytes& orders, Order order, std::span<const std::byte> bytes = {});

/// Follows orders. A block that they read is left in `block`, which is otherwise emptied. False if they end the work.
bool obey(std::span<const std::byte> orders, Runner& runner, Bytes& block);

}  // namespace puna::cluster
