#include "runtime/draft_loading.h"

#include <algorithm>

#include "base/error.h"
#include "models/model.h"
#include "models/open_checkpoint.h"

namespace puna {
namespace {

/// Its cache is taken from a GPU before the larger model's, so it must not be the larger model's whole context.
constexpr size_t usual_context = 16384;

/// Sizes of one family differ in their padding, and in the names of a few control tokens.
void require_same_tokens(const Tokenizer& own, const Tokenizer& draft) {
  constexpr size_t most_differences = 128;
  const size_t shared = std::min(own.size(), draft.size());
  size_t differences = 0;
  for (Token token = 0; static_cast<size_t>(token) < shared; ++token) {
    if (own.bytes(token) != draft.bytes(token) && ++differences > std::min(most_differences, shared / 8)) {
      fail("the draft model has other tokens: its number {} is {}, not {}; use a smaller model of the same family",
           token, quote(draft.bytes(token)), quote(own.bytes(token)));
    }
  }
}

}  // namespace

DecoderLimits draft_limits(const Checkpoint& draft, const DraftModelOptions& options, const DecoderLimits& served) {
  const size_t context =
      std::min(served.context, options.context > 0 ? options.context : std::min(usual_context, trained_context(draft)));
  // Each sequence has a fork for its drafts, which copies a page. More than a few never gain from drafts.
  const size_t sequences = 2 * std::min<size_t>(served.sequences, 8);
  return {.context = context,
          .batch_tokens = served.batch_tokens,
          .sequences = sequences,
          .pool_tokens = context + sequences * page_tokens,
          .output_rows = sequences};
}

std::unique_ptr<Decoder> load_draft_model(const DraftModelOptions& options, const Tokenizer& tokenizer,
                                          Hardware& hardware, const DecoderLimits& served) {
  const Checkpoint checkpoint = open_checkpoint(options.path);
  require_same_tokens(tokenizer, Tokenizer(checkpoint.metadata));
  const DecoderLimits limits = draft_limits(checkpoint, options, served);
  Program program = record_model(checkpoint, limits.context, options.cache_types);
  if (!program.outputs.contains("logits")) fail("the draft model only embeds or ranks text, and cannot generate");
  if (program.has_encoder()) fail("a model with an encoder cannot be a draft model");
  hardware.place_beside(program, limits, options.offload);
  auto decoder = std::make_unique<Decoder>(std::move(program), hardware.devices(), limits);
  hardware.report(decoder->plan(), limits, ", for the draft model");
  return decoder;
}

}  // namespace puna
