#pragma once

#include <functional>

#include "layers/attention.h"
#include "layers/experts.h"

namespace puna {

struct DecoderFrame {
  RopePairs pairs = RopePairs::halves;
  YarnHabits yarn;
  std::string last_norm = "output_norm";
  RopeSections sections = RopeSections::none;
};

using BlockRecorder = std::function<Value(const Scope& block, const Rope& rope, Value hidden)>;

/// Records a whole model with one kind of RoPE, and any head for drafts, which is one more block of the same form.
void rotary_decoder(const Scope& model, const DecoderFrame& frame, const BlockRecorder& record_block);

struct PlainDecoderOptions {
  RopePairs pairs = RopePairs::halves;
  HeadNorms head_norms = HeadNorms::none;
  Gate gate = Gate::apart;
  Routing routing;
  std::string second_norm = "ffn_norm";
  RopeSections sections = RopeSections::none;
};

/// Records a whole model of the commonest form: blocks of rotary attention and of experts or a dense layer, each after
/// a root-mean-square norm.
void plain_decoder(const Scope& model, const PlainDecoderOptions& options);

/// A block with a norm after each of its two layers too.
Value sandwich_block(const Scope& block, Value hidden, const AttentionOptions& first, const FeedForwardOptions& second);

}  // namespace puna
