#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace puna {

/// Opens a GGUF file of version 2 or 3. Given the first of several shards, it opens them all as one checkpoint,
/// without the `split.*` keys. Tensors stay mapped and are not read.
Checkpoint open_gguf(const std::filesystem::path& path);

/// The names of the tensors in each file.
using Shards = std::vector<std::vector<std::string>>;

/// Of a file that `open_gguf` has opened.
Shards list_shards(const std::filesystem::path& path);

struct ShardLimits {
  size_t tensors = SIZE_MAX;
  size_t bytes = SIZE_MAX;  // of the tensors; a larger one has a shard to itself
  bool is_first_empty = false;
};

Shards plan_shards(const Checkpoint& checkpoint, const ShardLimits& limits);

/// The path, or for several shards their numbered names in its place.
std::vector<std::filesystem::path> shard_paths(const std::filesystem::path& path, size_t count);

/// As one file. `gguf_bytes` of a tensor includes its padding.
size_t gguf_bytes(const Checkpoint& checkpoint);
size_t gguf_bytes(const Checkpoint& checkpoint, const Tensor& tensor, const TensorType& type);

/// Writes GGUF of version 3, a few rows at a time. No file appears until all are whole.
void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path, const Shards& shards = {},
                const std::atomic<bool>* interrupted = nullptr);

}  // namespace puna
