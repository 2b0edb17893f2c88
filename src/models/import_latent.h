#pragma once

#include "models/import.h"

namespace puna {

/// With its matrices absorbed. Follows import_decoder.
void import_latent_attention(Import& folder);

/// For the blocks that choose their keys.
void import_indexer(Import& folder);

}  // namespace puna
