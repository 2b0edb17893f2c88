#pragma once

#include "server/service.h"

namespace puna::server {

/// What a model showed of itself when it was loaded, so that asking for it need not wake the model.
struct Portrait {
  explicit Portrait(const Service& service);

  size_t context;
  size_t concurrency;
  size_t pool_capacity_bytes;
  size_t most_bytes;  // with its weights and a step
  size_t gpu_bytes;
  ModelCard::Work work;
  bool sees;
  Json settings;    // of a reply, by default
  Json meta;        // for /models
  Json properties;  // for /props
};

}  // namespace puna::server
