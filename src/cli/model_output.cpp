#include "cli/model_output.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/signals.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "base/units.h"
#include "formats/shard_name.h"
#include "hub/download.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

void describe_plan(const Checkpoint& checkpoint, const Shards& shards, std::span<const fs::path> paths) {
  size_t weights = 0;
  for (size_t index = 0; index < shards.size(); ++index) {
    write_output(paths[index].string() + "\n");
    for (const std::string& name : shards[index]) {
      const Tensor& tensor = checkpoint.tensors.at(name);
      weights += tensor.elements();
      write_output(fmt::format("  {:<40} {:<8} {:>10}\n", without_controls(name), tensor.type->name,
                               format_bytes(tensor.bytes())));
    }
  }
  const size_t bytes = gguf_bytes(checkpoint);
  write_output(fmt::format("{} bytes ({}), {:.2f} bits per weight\n", bytes, format_bytes(bytes),
                           8.0 * static_cast<double>(bytes) / static_cast<double>(weights)));
}

/// Fails if writing the path would replace one of the files, or a shard that goes with one.
void require_other_file(const fs::path& path, std::span<const fs::path> sources) {
  for (const fs::path& source : sources) {
    const std::optional<ShardName> shard = parse_shard_name(source.string());
    for (const fs::path& file : shard_paths(source, shard ? static_cast<size_t>(shard->count) : 1)) {
      std::error_code absent;
      if (fs::equivalent(path, file, absent)) fail("{} is being read, so it cannot be the output too", path.string());
    }
  }
}

}  // namespace

void ModelOutput::settle(const std::string& usual_name) {
  if (path.empty() || fs::is_directory(path)) path /= usual_name;
  // A slip such as `puna convert folder/*` must not replace one of the model's own files.
  if (fs::exists(path) && lower_case(path.extension().string()) != ".gguf")
    fail("{} exists and is not a .gguf file, so it is left as it is", path.string());
  require_other_file(path, sources);
  if (!is_dry_run) const AtomicFile trial(path);
}

void ModelOutput::write(const Checkpoint& checkpoint, Shards shards) const {
  if (shards.empty()) shards = plan_shards(checkpoint, limits);
  const std::vector<fs::path> paths = shard_paths(path, shards.size());
  if (is_dry_run) return describe_plan(checkpoint, shards, paths);
  for (const fs::path& each : paths) require_other_file(each, sources);
  hub::check_free_space(absolute(path).parent_path(), gguf_bytes(checkpoint), path.string());
  const InterruptScope scope(InterruptScope::Also::termination);
  write_gguf(checkpoint, path, shards, &scope.interrupted());
  write_output(paths.front().string() + "\n");
}

void add_output_options(OptionTable& options, ModelOutput& output) {
  options.add("--split-max-size SIZE", "write shards of at most this size, such as 4G",
              [&output](std::string_view text) { output.limits.bytes = text == "0" ? SIZE_MAX : parse_size(text); });
  options.add("--split-max-tensors N", "write shards of at most so many tensors", store(output.limits.tensors));
  options.add("--no-tensor-first-split", "give the settings a shard of their own", store(output.limits.is_first_empty));
  options.add("--dry-run", "list each tensor's type and the size, and write nothing", store(output.is_dry_run));
}

std::string model_name(const Checkpoint& checkpoint, const fs::path& path) {
  if (fs::is_directory(path)) return checkpoint.metadata.get("general.name", fs::canonical(path).filename().string());
  const std::optional<ShardName> shard = parse_shard_name(path.filename().string());
  return shard ? shard->prefix : path.stem().string();
}

}  // namespace puna::cli
