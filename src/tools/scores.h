#pragma once

#include <vector>

#include "base/thread_pool.h"
#include "tools/text_model.h"

namespace puna {

/// How well a model foresaw one token.
struct TokenScore {
  float loss = 0;  // minus its log-probability
  // Against a base model.
  float base_loss = 0;
  float divergence = 0;  // Kullback-Leibler, of the model's probabilities from the base's
  bool has_same_top = false;
};

/// Reads the chunks of a text with a model, and scores them.
class Scorer {
 public:
  Scorer(const TextModel& model, const TextChunks& chunks, size_t threads);

  /// [scored rows][vocabulary]
  std::vector<float> log_probabilities(Decoder& decoder, size_t chunk);
  /// `base` is as those are, or empty.
  std::vector<TokenScore> score(Decoder& decoder, size_t chunk, std::span<const float> base = {});

 private:
  template <typename Visit>
  void visit_rows(Decoder& decoder, size_t chunk, const Visit& visit);

  const TextModel& model_;
  const TextChunks& chunks_;
  ThreadPool pool_;
};

struct Estimate {
  double mean = 0;
  double error = 0;  // standard, of the mean
};

Estimate estimate(std::span<const TokenScore> scores, double (*of)(const TokenScore& score));

}  // namespace puna
