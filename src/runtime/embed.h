#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/loaded_model.h"

namespace puna {

struct EmbeddingOptions {
  Pooling pooling = Pooling::mean;
  /// What a pooled vector is divided by: -1 for nothing, 0 for its largest magnitude over 32,760, or p for its p-norm.
  int norm = 2;
  std::optional<size_t> dimensions;  // keep only the first ones, before that
};

struct Embedding {
  /// One, or without pooling one for each token. A ranking gives one vector of one score.
  std::vector<std::vector<float>> vectors;
  JobEnd end;
};

/// The given pooling, or else the model's own, or else the last token of a decoder and the mean of an encoder.
Pooling choose_pooling(const LoadedModel& model, std::optional<Pooling> given);

/// A text among the model's start and end tokens. Control tokens in it stay text.
TokenPair embedding_input(const LoadedModel& model, std::string_view text);
/// Fails when the model has no head that ranks.
TokenPair ranking_input(const LoadedModel& model, std::string_view query, std::string_view document);

/// `done` is called once, from the scheduler's thread. Fails at once on a bad input.
Job embedding_job(const LoadedModel& model, TokenPair input, const EmbeddingOptions& options,
                  std::function<void(Embedding)> done);

}  // namespace puna
