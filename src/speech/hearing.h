#pragma once

#include "speech/model.h"

namespace puna::speech {

/// A run of the decoder over some tokens, from the start of a reply.
struct Pass {
  std::vector<Token> tokens;
  /// Gets each wanted row, on the scheduler's thread. For the last, it may return a token to go on with.
  std::function<std::optional<Token>(std::span<const float>)> accept;
  size_t wanted_rows = 1;  // the last ones
  Output output = Output::logits;
};

/// One window as the model hears it. Each pass is a job with the window as its source, so the prefix cache keeps the
/// encoder's work, and forks a reply wherever two passes part.
class Hearing {
 public:
  /// The first two outlive it. `rows` is the length of the source.
  Hearing(const Model& model, const Engine& engine, std::span<const float> samples, size_t rows, bool keeps_keys);

  /// Runs the passes side by side, and waits for them. The first call should have only one, which runs the encoder.
  void run(std::vector<Pass> passes);

  const Model& model() const { return model_; }
  size_t rows() const { return source_.size(); }
  /// Output::source_keys, if they are kept.
  std::span<const float> keys() const { return keys_; }

 private:
  const Model& model_;
  const Engine& engine_;
  std::shared_ptr<const std::vector<float>> features_;
  std::vector<Token> source_;
  bool keeps_keys_;
  bool is_encoded_ = false;
  std::vector<float> keys_;
};

}  // namespace puna::speech
