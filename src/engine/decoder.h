#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/token.h"
#include "engine/image_inputs.h"
#include "engine/limits.h"
#include "engine/sequence.h"
#include "program/runner.h"

namespace puna {

/// The tokens of a chunk whose outputs are computed.
enum class Wanted : uint8_t { none, first, last, all };

enum class Output : uint8_t {
  logits,
  embeddings,
  scores,
  source_keys,     // of the heads that follow the source in time, for each of its rows
  source_queries,  // of the same heads
  largest,         // a Largest of the logits, for a program whose logits are slow to fetch
  hidden,          // of every token, for a head that drafts; the next two are that head's
  head_logits,
  head_hidden
};

/// Tokens that continue one sequence in a step.
struct Chunk {
  Sequence* sequence = nullptr;
  std::span<const Token> tokens;
  Wanted wanted = Wanted::last;
  std::span<const int32_t> segments;  // for each token, which text of a pair it is in; empty for the first
  size_t drafts = 0;                  // last tokens that the step writes but does not count; see Sequence::keep
  /// A row for each token of a source that is not text, or of the one image that these tokens hold all or part of.
  std::span<const float> features;
  std::span<const PlacedImage> images;  // all of the sequence's
};

/// Rows for the head that drafts, in blocks that the sequence has and that it counts or has reserved.
struct HeadChunk {
  const Sequence* sequence = nullptr;
  size_t first = 0;  // the index of its first row
  std::span<const Token> next_tokens;
  std::span<const float> hidden;  // for each row
  Wanted wanted = Wanted::none;
  std::span<const PlacedImage> images;
};

/// Runs a language model's program over ragged batches of sequences. It outlives its sequences.
class Decoder {
 public:
  /// Loads the weights. Fails first if they, or the state of one full context, cannot fit in memory.
  Decoder(Program program, std::span<Device* const> devices, const DecoderLimits& limits);
  /// Of a program that is loaded for these limits.
  Decoder(std::unique_ptr<Runner> runner, const DecoderLimits& limits);

  Sequence new_sequence(AdapterScales scales = {}) { return Sequence(pool_, std::move(scales)); }

  /// One step. Each chunk is of another sequence, and together they hold at most `batch_tokens` tokens.
  /// For a model that is not causal, a chunk is a whole sequence. For one with an encoder, a sequence's first chunk
  /// goes past the source, which has no outputs.
  void run(std::span<const Chunk> chunks);
  /// Within the same limits. It changes no other output, and no state but the head's own.
  void run_head(std::span<const HeadChunk> chunks);
  /// The same, and then `read(Output::logits)`.
  std::span<const float> step(std::span<const Chunk> chunks);
  /// Any number of tokens, in as many steps as they need. Returns the logits after the last.
  std::span<const float> extend(Sequence& sequence, std::span<const Token> tokens);

  /// [wanted rows, width] in the order of the last step's chunks, or some of those rows. It is valid until the next
  /// step or read.
  std::span<const float> read(Output output, size_t first_row = 0, size_t most_rows = SIZE_MAX);
  /// Any of the program's outputs.
  std::span<const float> read(const Value& output) { return runner_->read(output); }
  /// 0 for an output that the model lacks.
  size_t width(Output output) const { return outputs_[static_cast<size_t>(output)].width; }

  /// Fails on a token that is outside the vocabulary.
  void check(std::span<const Token> tokens) const;
  size_t vocabulary_size() const { return vocabulary_size_; }
  bool is_causal() const { return runner_->program().is_causal; }
  bool has_head() const { return width(Output::head_logits) > 0; }
  bool needs_whole_images() const { return image_inputs_.needs_whole_images(); }
  /// See Program.
  bool has_encoder() const { return runner_->program().has_encoder(); }
  std::optional<Token> reply_start() const { return runner_->program().reply_start; }
  /// 0 for a model without an encoder.
  size_t source_length(std::span<const Token> tokens) const;
  /// False if the model needs a source and the start of a reply, and these lack either.
  bool can_start(std::span<const Token> tokens) const;
  /// How many steps can be under way at once, and the wait for one of them; see Runner.
  size_t depth() const { return has_head() || has_encoder() ? 1 : runner_->depth(); }
  void await(size_t later_steps) { runner_->await(later_steps); }
  const Plan& plan() const { return runner_->plan(); }
  BlockPool& pool() { return pool_; }
  const DecoderLimits& limits() const { return limits_; }

 private:
  void check(std::span<const Chunk> chunks) const;
  void check_features(const Chunk& chunk) const;
  void check_image(const Chunk& chunk) const;
  void write_image(const Chunk& chunk);
  void read_sources(std::span<const Chunk> chunks);
  /// `first` is the index of the first token. With `sees_all`, each token sees the later ones too.
  void add_rows(const Sequence& sequence, size_t first, std::span<const Token> tokens, Wanted wanted, bool sees_all,
                std::span<const PlacedImage> images = {});
  void clear_rows();
  void run_rows(Stage stage);
  void write_places();
  void share_sources(std::span<const Chunk> chunks);
  void write_input(std::string_view name, std::span<const std::byte> bytes, size_t first_row = 0);

  DecoderLimits limits_;
  std::unique_ptr<Runner> runner_;
  BlockPool pool_;
  ImageInputs image_inputs_;
  std::array<Value, 9> outputs_;
  size_t vocabulary_size_;
  size_t segment_count_;
  size_t feature_width_;
  // The step's inputs, kept so that a step allocates nothing.
  std::vector<Token> tokens_;
  std::vector<int32_t> positions_;
  std::vector<int32_t> segments_;
  std::vector<float> adapter_scales_;
  std::vector<Place> places_;
  std::vector<Place> other_places_;
  std::vector<int32_t> source_holders_;  // by sequence
  size_t sequences_ = 0;
  std::vector<int32_t> output_rows_;
};

}  // namespace puna
