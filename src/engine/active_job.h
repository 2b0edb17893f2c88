#pragma once

#include <cstdint>
#include <optional>

#include "engine/job.h"

namespace puna {

/// A job that the scheduler has taken, and how far it has come. Its tokens grow as it generates.
struct ActiveJob : Job {
  ActiveJob(Job job, uint64_t number);

  size_t length() const { return sequence ? sequence->length() : 0; }
  size_t remaining() const { return tokens.size() - length(); }
  bool is_decoding() const { return has_generated && remaining() == 1; }
  /// The tokens whose state may come from the cache, since their outputs are not wanted.
  std::span<const Token> reusable() const;
  /// The next length at which a snapshot is due, or the end of its tokens.
  size_t next_snapshot(size_t interval) const;

  /// Its `planned` tokens.
  Chunk chunk(bool is_causal);
  /// Gives the listener the `count` rows that the chunk produced, and takes the next token.
  void deliver(Decoder& decoder, size_t first_row, size_t count, Wanted which);
  /// Drops the older half of its tokens, apart from those that it keeps. Its state must be gone.
  void shift();

  uint64_t id;
  size_t prompt_size;
  size_t wanted_from;                // the first token whose output is still to come
  std::optional<Sequence> sequence;  // while it runs
  std::optional<size_t> cached;      // once it has started
  size_t branch_at = 0;              // where it parts from earlier prompts, as the next one may too
  size_t planned = 0;                // tokens in the coming step
  bool is_worth_caching = false;     // after that step
  bool has_generated = false;
  JobEnd end;
};

}  // namespace puna
