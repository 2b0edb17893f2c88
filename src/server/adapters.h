#pragma once

#include <mutex>

#include "engine/sequence.h"
#include "runtime/model_changes.h"
#include "server/field.h"
#include "server/json.h"

namespace puna::server {

/// The model's adapters, and the scales for a request that gives none. Any thread may use it.
class Adapters {
 public:
  explicit Adapters(std::vector<AdapterChoice> loaded) : loaded_(std::move(loaded)) {}

  /// For a request's list of {id, scale}, which may be missing. An adapter that is not in a list has the scale 0.
  AdapterScales scales_for(const Field& list) const;
  void set(const Field& list);
  Json describe() const;

 private:
  AdapterScales read(const Field& list) const;

  std::vector<AdapterChoice> loaded_;
  mutable std::mutex mutex_;
  AdapterScales current_;
};

}  // namespace puna::server
