#pragma once

#include "server/model_pool.h"
#include "server/status_events.h"

namespace puna::server {

/// Looks at the folders, and if asked reads the presets again. One thread at a time calls it.
using ModelFinder = std::function<std::vector<ModelSource>(bool rereads_presets)>;

/// The models on offer, by their names. Any thread may call it.
class ModelList {
 public:
  using Model = ModelPool::Model;

  ModelList(ModelFinder finder, ModelPool& pool, StatusEvents& events);

  std::vector<Model> all() const;
  /// Looks for new, changed and removed models. One that has changed finishes its requests and is unloaded.
  void refresh(bool rereads_presets = false);
  /// In any letter case. Ollama's ":latest" is ignored, and the type may be left out where only one is on offer.
  /// Null if there is none.
  Model find(std::string_view name) const;

 private:
  ModelFinder finder_;
  ModelPool& pool_;
  StatusEvents& events_;
  std::mutex refresh_mutex_;
  mutable std::mutex mutex_;
  std::vector<Model> models_;
};

}  // namespace puna::server
