#pragma once

#include <filesystem>
#include <optional>

#include "formats/gguf.h"
#include "options/option_table.h"

namespace puna::cli {

/// Where and how `convert` and `quantize` write.
struct ModelOutput {
  std::filesystem::path path;
  ShardLimits limits;
  bool is_dry_run = false;
  std::vector<std::filesystem::path> sources;  // which it must not replace

  /// Gives an empty path or a folder this name. Fails now if the file could not be written.
  void settle(const std::string& usual_name);
  /// Prints the path of the file or the first shard, or in a dry run what would be written.
  void write(const Checkpoint& checkpoint, Shards shards = {}) const;
};

/// --split-max-size, --split-max-tensors, --no-tensor-first-split and --dry-run.
void add_output_options(OptionTable& options, ModelOutput& output);

/// For a file that is made from the model at this path.
std::string model_name(const Checkpoint& checkpoint, const std::filesystem::path& path);

}  // namespace puna::cli
