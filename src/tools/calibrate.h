#pragma once

#include "tools/quantizer.h"
#include "tools/text_model.h"

namespace puna {

/// Reads the chunks, and sums the squares of what each matrix is multiplied by. The checkpoint is the model's.
Importance measure_importance(TextModel& model, const Checkpoint& checkpoint, const TextChunks& chunks);

struct ProbeOptions {
  size_t chunks = 2;
  /// The blocks are cut into this many runs, and the tensors of one name in a run are probed together.
  size_t runs = 12;
  size_t threads = 0;
};

/// Rounds a few tensors at a time coarsely, and sees how far that moves the model's probabilities.
void measure_sensitivities(TextModel& model, const Checkpoint& checkpoint, const TextChunks& chunks,
                           const ProbeOptions& options, Quantizer& quantizer, Importance& importance);

}  // namespace puna
