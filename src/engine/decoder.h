#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/token.h"
#include "engine/limits.h"
#include "engine/sequence.h"
#include "program/executor.h"

namespace puna {

enum class Logits : uint8_t { none, last, all };

/// Tokens that continue one sequence in a step.
struct Chunk {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  Logits logits = Logits::last;
};

/// Runs a language model's program, whose output is named "logits", over ragged batches of sequences.
/// It outlives its sequences.
class Decoder {
 public:
  /// Loads the weights. Fails first if they, or the state of one full context, cannot fit in memory.
  Decoder(Program program, std::span<Device* const> devices, const DecoderLimits& limits);

  Sequence new_sequence() { return Sequence(pool_); }

  /// One step. Each chunk is of another sequence, and together they hold at most `batch_tokens` tokens.
  /// Returns [wanted rows, vocabulary] in the order of the chunks, valid until the next step.
  std::span<const float> step(std::span<const Chunk> chunks);
  /// Any number of tokens, in as many steps as they need. Returns the logits after the last.
  std::span<const float> extend(Sequence& sequence, std::span<const Token> tokens);

  size_t vocabulary_size() const { return logits_.width; }
  const DecoderLimits& limits() const { return limits_; }

 private:
  Decoder(Plan plan, const DecoderLimits& limits);
  void check(std::span<const Chunk> chunks) const;
  void write_input(std::string_view name, std::span<const std::byte> bytes);

  DecoderLimits limits_;
  std::vector<size_t> group_blocks_;
  Executor executor_;
  BlockPool pool_;
  Value logits_;
  // The step's inputs, kept so that a step allocates nothing.
  std::vector<Token> tokens_;
  std::vector<int32_t> positions_;
  std::vector<Place> places_;
  std::vector<int32_t> output_rows_;
};

}  // namespace puna
