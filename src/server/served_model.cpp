#include "server/served_model.h"

#include <chrono>
#include <ctime>

#include "base/log.h"

namespace puna::server {
namespace {

int64_t modification_time(const std::filesystem::path& path) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(path, error);
  if (error) return 0;
  return std::chrono::floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(time).time_since_epoch()).count();
}

}  // namespace

int64_t unix_time() { return std::time(nullptr); }

ServedModel::ServedModel(ModelSource source)
    : source_(std::move(source)),
      modified_(modification_time(source_.path)),
      adapters_(source_.options.adapters),
      path_(source_.path),
      projector_(source_.projector) {}

bool ServedModel::matches(const ModelSource& other) const {
  return source_.options.names == other.options.names && source_.path == other.path &&
         source_.projector == other.projector && source_.arguments == other.arguments &&
         modified_ == modification_time(other.path);
}

ModelPlan ServedModel::resolve() {
  ModelPlan plan = source_.resolve();
  const std::scoped_lock lock(card_mutex_);
  if (path_ != plan.path || card_ == nullptr) card_.reset();
  path_ = plan.path;
  projector_ = plan.load.projector.path;
  return plan;
}

std::shared_ptr<const ModelCard> ServedModel::card() {
  const std::scoped_lock lock(card_mutex_);
  if (card_ || path_.empty()) return card_.value_or(nullptr);
  try {
    return card_.emplace(std::make_shared<ModelCard>(read_card(path_, projector_)));
  } catch (const std::exception& error) {
    log::debug("{} cannot be run: {}", quote(name()), error.what());
    return card_.emplace(nullptr);
  }
}

}  // namespace puna::server
