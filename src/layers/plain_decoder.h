#pragma once

#include "layers/network.h"

namespace puna {

struct PlainDecoderOptions {
  RopePairs pairs = RopePairs::halves;
  bool head_norms = false;
  bool experts = false;  // in each block that has no dense feed-forward layer
};

/// Records a whole model of the commonest form: blocks of rotary attention and a gated feed-forward layer, each
/// after a root-mean-square norm.
void plain_decoder(const Scope& model, const PlainDecoderOptions& options);

}  // namespace puna
