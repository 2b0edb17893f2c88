#include "server/served_model.h"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "base/log.h"
#include "base/strings.h"
#include "formats/shard_name.h"

namespace puna::server {
namespace {

namespace fs = std::filesystem;

/// Its shards, or those of a folder's files that loading reads.
std::vector<fs::path> parts_of(const fs::path& path) {
  std::error_code error;
  const std::optional<ShardName> shard = parse_shard_name(path.filename().string());
  if (!shard && !fs::is_directory(path, error)) return {path};
  std::vector<fs::path> parts;
  const fs::path folder = shard ? fs::absolute(path, error).parent_path() : path;
  for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename().string();
    const std::string ending = lower_case(entry->path().extension().string());
    const bool is_read =
        !name.starts_with('.') && (ending == ".safetensors" || ending == ".json" || ending == ".jinja");
    if (shard ? name.starts_with(shard->prefix) && name.ends_with(shard->ending) : is_read)
      parts.push_back(entry->path());
  }
  return parts;
}

}  // namespace

int64_t unix_time() { return std::time(nullptr); }

ServedModel::ServedModel(ModelSource source)
    : source_(std::move(source)), adapters_(source_.options.adapters), known_(look_at(source_.files)) {}

ServedModel::Known ServedModel::look_at(const ModelFiles& files) {
  Stamp stamp;
  for (const fs::path& whole : {files.model, files.projector}) {
    for (const fs::path& path : parts_of(whole)) {
      std::error_code error;
      const auto time = std::chrono::file_clock::to_sys(fs::last_write_time(path, error)).time_since_epoch();
      if (error) continue;
      const int64_t nanoseconds = std::chrono::duration_cast<std::chrono::nanoseconds>(time).count();
      stamp = {std::max(stamp.newest, nanoseconds),
               stamp.sum + static_cast<uint64_t>(nanoseconds) + fs::file_size(path, error)};
    }
  }
  return {files, stamp};
}

ServedModel::Known ServedModel::known() const {
  const std::scoped_lock lock(mutex_);
  return known_;
}

bool ServedModel::is_stale() const {
  const Known before = known();
  return look_at(before.files) != before;
}

bool ServedModel::matches(const ModelSource& other) const {
  // What it downloads turns up in the cache.
  const bool has_same_files = source_.files == other.files || source_.files.model.empty();
  return name() == other.options.names.front() && source_.arguments == other.arguments && has_same_files && !is_stale();
}

ModelPlan ServedModel::resolve() {
  ModelPlan plan = source_.resolve();
  plan.load.hardware.offload.expert_cache.counts = metrics_.expert_cache();
  const Known now = look_at({plan.path, plan.load.projector.path});
  const std::scoped_lock lock(mutex_);
  known_ = now;
  return plan;
}

std::shared_ptr<const ModelCard> ServedModel::card() {
  const std::scoped_lock lock(card_mutex_);
  const Known now = known();
  if (std::exchange(card_origin_, now) == now || now.files.model.empty()) return card_;
  try {
    return card_ = std::make_shared<ModelCard>(read_card(now.files.model, now.files.projector));
  } catch (const std::exception& error) {
    log::debug("{} cannot be run: {}", quote(name()), error.what());
    return card_ = nullptr;
  }
}

}  // namespace puna::server
