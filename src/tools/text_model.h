#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "runtime/loaded_model.h"

// A model that reads a long text by llama-perplexity's method: in chunks that each fill the context and start afresh,
// of which the second halves are scored.
namespace puna {

struct TextChunks {
  size_t size = 0;
  std::vector<Token> tokens;  // of whole chunks

  size_t count() const { return tokens.size() / size; }
  std::span<const Token> operator[](size_t index) const { return std::span(tokens).subspan(index * size, size); }
  /// The rows whose next token is scored.
  size_t first_scored() const { return size / 2; }
  size_t scored_rows() const { return size - 1 - first_scored(); }
};

struct ChunkOptions {
  size_t skipped = 0;
  size_t most = SIZE_MAX;
  bool parses_special = false;
};

/// Gets the index in its chunk of a step's first token, and the logits of that step.
using TakeLogits = std::function<void(size_t first, std::span<const float> logits)>;

class TextModel {
 public:
  /// Without a context in the options, it has 512 tokens. Fails unless it predicts each next token.
  TextModel(Checkpoint checkpoint, const LoadOptions& options);

  const Tokenizer& tokenizer() const { return tokenizer_; }
  const Program& program() const { return program_; }
  size_t vocabulary_size() const { return program_.outputs.at("logits").width; }
  /// Fails if the text fills none.
  TextChunks cut(std::string_view text, const ChunkOptions& options) const;

  /// The model's program, or one that is made from it. Once, since it may be split among GPUs.
  std::unique_ptr<Decoder> load(Program program);
  /// Instead of that, for one program after another, on one GPU at most. Weights that an earlier one had are not loaded
  /// again.
  std::unique_ptr<Decoder> load_next(Program program);
  /// Gives the logits of the tokens from `first_wanted` on. The last token is not read, since nothing follows it.
  void read(Decoder& decoder, std::span<const Token> chunk, size_t first_wanted, const TakeLogits& take) const;

 private:
  Tokenizer tokenizer_;
  DecoderLimits limits_;
  Program program_;
  Team team_;
  bool is_placed_ = false;
};

}  // namespace puna
