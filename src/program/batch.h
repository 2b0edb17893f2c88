#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "program/op_kinds.h"

// What flows through a program: values with a row for each part of the batch, and state that outlasts a step.
namespace puna {

/// Widths are fixed when a program is recorded. Row counts are these symbols, and change with each step.
enum class Rows : uint8_t { tokens, outputs, sequences };

struct RowCounts {
  size_t tokens = 0;
  size_t outputs = 0;  // the tokens whose logits are wanted
  size_t sequences = 0;

  size_t operator[](Rows rows) const {
    return rows == Rows::tokens ? tokens : rows == Rows::outputs ? outputs : sequences;
  }
};

/// The parts of a program that run apart. They share its inputs and streams, and no other value.
enum class Stage : uint8_t {
  main,
  source,  // an encoder, which reads the text that a reply is to and leaves keys for it
  head     // guesses the token after the next, from the output "hidden"
};
inline constexpr size_t stage_count = 3;

/// A dense matrix of floats or of 32-bit integers, written by one op or given as an input.
struct Value {
  int id = -1;
  Rows rows = Rows::tokens;
  size_t width = 0;
  Stage stage = Stage::main;  // of the op that writes it

  explicit operator bool() const { return id >= 0; }
  size_t bytes(const RowCounts& counts) const { return counts[rows] * width * 4; }
};

/// A row of the input "places": where a token stands. The rows of a sequence are consecutive and in order.
struct Place {
  int32_t sequence;   // a row of the block tables
  int32_t index;      // in the sequence's state; at 0, a fixed stream starts from zeros
  int32_t key_begin;  // the range of indexes that the token attends to
  int32_t key_end;

  /// The same in a stream that has a key for each `ratio` tokens. The last of those writes it, and is the first to see
  /// it.
  Place coarsened(int32_t ratio) const { return {sequence, index / ratio, key_begin / ratio, key_end / ratio}; }
  bool writes_key() const { return index < key_end; }
};

/// By CacheType.
inline constexpr std::array<std::string_view, 4> cache_type_names = {"f16", "bf16", "q8_0", "q4_0"};

/// A paged stream has a block for every `page_tokens` keys; a fixed one has one block for each sequence.
struct StreamShape {
  size_t key_heads = 0;
  size_t key_size = 0;
  size_t value_size = 0;
  size_t window = 0;  // no row reads a key that is this far from its own; 0 for no limit
  CacheTypes types;
  size_t ratio = 1;  // tokens for each key; with more than one, there is no window

  size_t fixed_floats = 0;  // set alone, for a fixed stream

  bool is_paged() const { return fixed_floats == 0; }
  size_t block_tokens() const { return page_tokens * ratio; }
};

/// State that a layer keeps for each sequence. The layout within a block is its device's own.
struct Stream {
  int id = -1;
  StreamShape shape;
  Value places;  // [tokens] of Place
  Value blocks;  // [sequences, blocks]: the table of the stream's group
};

}  // namespace puna
