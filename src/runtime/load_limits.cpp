#include "runtime/load_limits.h"

#include <algorithm>

#include "models/model.h"

namespace puna {
namespace {

/// As many as llama-server has slots.
constexpr size_t sure_sequences = 4;

/// An encoder reads each text in one step, as some models do an image, and every running job needs at least one row.
size_t step_tokens(const Program& program, size_t context, const LoadOptions& options,
                   const ProjectorShape* projector) {
  const size_t wanted = std::max(std::min(options.batch_tokens, context * options.concurrency), options.concurrency);
  const size_t others = options.concurrency + most_step_drafts;
  if (program.has_encoder()) return std::max(wanted, context + others);
  if (program.inputs.contains("image_places")) return std::max(wanted, projector->recipe.most_piece_tokens() + others);
  return program.is_causal ? wanted : std::max(wanted, context);
}

}  // namespace

LoadOptions for_speech(LoadOptions options) {
  if (!options.may_transcribe) fail("the model transcribes speech; use `puna transcribe` or `puna serve`");
  options.context = options.pool_tokens = options.drafts.most = 0;
  options.fit = options.chat = options.saves_state = false;
  return options;
}

size_t wanted_context(const Checkpoint& checkpoint, const LoadOptions& options) {
  const size_t trained = trained_context(checkpoint);
  if (options.context == 0) return options.pool_tokens > 0 ? std::min(trained, options.pool_tokens) : trained;
  // Command lines for llama-server ask for the positions of all its slots together.
  const bool has_fixed_positions =
      trained_pooling(checkpoint) != Pooling::none && checkpoint.tensors.contains("position_embd.weight");
  return has_fixed_positions ? std::min(options.context, trained) : options.context;
}

void size_steps(DecoderLimits& limits, const Program& program, const LoadOptions& options,
                const ProjectorShape* projector) {
  limits.batch_tokens = step_tokens(program, limits.context, options, projector);
  limits.sequences = options.concurrency + (forgets_earlier_states(program.groups) ? options.snapshots : 0);
  if (options.drafts.most > 0 && !std::ranges::all_of(program.groups, &StreamGroup::is_paged))
    limits.sequences += std::min(options.concurrency, most_draft_forks);
  limits.sure_sequences = sure_sequences;
  if (program.generates)
    limits.output_rows = options.concurrency + mixed_tokens + (options.drafts.most > 0 ? most_step_drafts : 0);
}

}  // namespace puna
