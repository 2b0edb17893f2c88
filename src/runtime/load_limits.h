#pragma once

#include "runtime/loaded_model.h"

// What both loading a model and measuring it derive from the options.
namespace puna {

/// A window of speech has one size, and nothing of it is wanted again.
LoadOptions for_speech(LoadOptions options);

/// The context that is asked for, before any fitting to memory.
size_t wanted_context(const Checkpoint& checkpoint, const LoadOptions& options);

/// Fills in the sizes of a step and the number of sequences. `projector` may be null.
void size_steps(DecoderLimits& limits, const Program& program, const LoadOptions& options,
                const ProjectorShape* projector);

}  // namespace puna
