#pragma once

#include "layers/attention.h"
#include "layers/experts.h"

namespace puna {

struct PlainDecoderOptions {
  RopePairs pairs = RopePairs::halves;
  HeadNorms head_norms = HeadNorms::none;
  Gate gate = Gate::apart;
  Routing routing;
  std::string second_norm = "ffn_norm";
};

/// Records a whole model of the commonest form: blocks of rotary attention and of experts or a dense layer, each after
/// a root-mean-square norm.
void plain_decoder(const Scope& model, const PlainDecoderOptions& options);

/// A block with a norm after each of its two layers too.
Value sandwich_block(const Scope& block, Value hidden, const AttentionOptions& first, const FeedForwardOptions& second);

}  // namespace puna
