#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "engine/scheduler.h"

// Cached states in a file. docs/server.md gives its layout.
namespace puna {

/// Differs between two decoders unless they compute and lay out state alike, since it hashes the state of a short run.
/// `model` is a hash of the weights and settings. The pool must be unused so far.
uint64_t state_fingerprint(Decoder& decoder, uint64_t model);

/// Returns the size of the file.
size_t save_prefixes(std::span<const PrefixTree::Entry> entries, BlockPool& pool, uint64_t fingerprint,
                     const std::filesystem::path& path);

struct LoadedPrefixes {
  size_t file_bytes = 0;
  std::vector<Token> first;  // the tokens of the file's first entry
  /// If the fingerprint is another or the context too short: the tokens whose states are to be computed again, each
  /// before those that it starts.
  std::vector<std::vector<Token>> stale;
};

/// Puts a file's states into the cache, as far as they fit. Fails on a damaged file.
LoadedPrefixes load_prefixes(Scheduler& scheduler, uint64_t fingerprint, const std::filesystem::path& path);

}  // namespace puna
