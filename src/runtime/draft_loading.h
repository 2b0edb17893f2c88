#pragma once

#include <filesystem>
#include <memory>

#include "engine/decoder.h"
#include "formats/checkpoint.h"
#include "runtime/hardware.h"
#include "text/tokenizer.h"

namespace puna {

struct DraftModelOptions {
  std::filesystem::path path;  // empty for none
  size_t context = 0;          // 0 to choose; a longer text gets no drafts from it
  CacheTypes cache_types;
  /// It is loaded first, so a cache would take the memory of the model that it serves.
  OffloadOptions offload{.expert_cache = {.bytes = 0}};
};

DecoderLimits draft_limits(const Checkpoint& draft, const DraftModelOptions& options, const DecoderLimits& served);

/// On the devices of the model that it serves, which has these limits. Fails unless the two have the same tokens.
std::unique_ptr<Decoder> load_draft_model(const DraftModelOptions& options, const Tokenizer& tokenizer,
                                          Hardware& hardware, const DecoderLimits& served);

}  // namespace puna
