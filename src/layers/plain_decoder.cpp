#include "layers/plain_decoder.h"

#include "layers/arithmetic.h"
#include "layers/embedding.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {
namespace {

/// A row has what the model made of one token, and the token that came next. Its logits are for the one after that.
void record_head(const Scope& model, const Scope& head, const DecoderFrame& frame, const BlockRecorder& record_block) {
  Recorder& recorder = model.recorder();
  recorder.set_stage(Stage::head);
  const Rope rope = scaled_rope(model, frame.pairs, frame.yarn);
  const Value next = rms_norm(head, "nextn.enorm", embed_tokens(model));
  const Value last = rms_norm(head, "nextn.hnorm", recorder.input("hidden", Rows::tokens, next.width));
  Value hidden = record_block(head, rope, project_back(head, "nextn.eh_proj", join(head, std::array{next, last}), {}));
  hidden = head.has("nextn.shared_head_norm.weight") ? rms_norm(head, "nextn.shared_head_norm", hidden)
                                                     : rms_norm(model, frame.last_norm, hidden);
  recorder.output("head_hidden", hidden);
  recorder.output("head_logits", project_logits(model, hidden));
}

}  // namespace

void rotary_decoder(const Scope& model, const DecoderFrame& frame, const BlockRecorder& record_block) {
  const std::optional<Scope> head = model.head_block();
  const std::vector<Scope> blocks = model.blocks();
  const Rope rope = scaled_rope(model, frame.pairs, frame.yarn);
  Value hidden = embed_tokens(model);
  for (const Scope& block : blocks) hidden = record_block(head ? block.with_all_rows() : block, rope, hidden);
  hidden = rms_norm(model, frame.last_norm, hidden);
  output_logits(model, blocks.back().wanted_rows(hidden));
  if (!head) return;
  model.recorder().output("hidden", hidden);
  record_head(model, *head, frame, record_block);
}

void plain_decoder(const Scope& model, const PlainDecoderOptions& options) {
  rotary_decoder(model, {options.pairs}, [&](const Scope& block, const Rope& rope, Value hidden) {
    hidden = attention(
        block, rms_norm(block, "attn_norm", hidden),
        {.rope = rope, .head_norms = options.head_norms, .window = sliding_window(block), .residual = hidden});
    return experts_or_dense(block, rms_norm(block, options.second_norm, hidden),
                            {.gate = options.gate, .residual = hidden}, options.routing);
  });
}

Value sandwich_block(const Scope& block, Value hidden, const AttentionOptions& first,
                     const FeedForwardOptions& second) {
  const Value attended = attention(block, rms_norm(block, "attn_norm", hidden), first);
  hidden = rms_norm(block, "post_attention_norm", attended, block.wanted_rows(hidden));
  return rms_norm(block, "post_ffw_norm", feed_forward(block, rms_norm(block, "ffn_norm", hidden), second), hidden);
}

}  // namespace puna
