#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/limits.h"
#include "program/plan.h"
#include "text/pattern.h"

namespace puna {

/// Where the tensors go in whose names a pattern is found.
struct TensorOverride {
  Pattern pattern;
  bool is_on_host = true;
};

/// How a model is shared between a GPU and the host. Each setting means what llama.cpp's does.
struct OffloadOptions {
  std::optional<size_t> layers;           // the last so many go to the GPU, where the output counts as one
  size_t host_expert_layers = 0;          // the experts of the first so many do not
  std::vector<TensorOverride> overrides;  // the first that matches wins, over both of those
  bool offloads_state = true;
  bool streams = true;  // the host's weights to the GPU, for large steps
  bool fits = true;     // without `layers`, move more to the host until the rest fits
  ExpertCacheOptions expert_cache;
};

/// As `OffloadOptions::layers` counts them.
size_t count_layers(const Program& program);

/// What the options themselves keep on the host.
HostShare requested_host_share(const Program& program, const OffloadOptions& options);

/// What to keep on the host, which is the last device. To make room it takes the input's tables, then experts, then
/// whole layers, each from the first layer on. The result may still not fit. Fails if an expert cache of a given
/// size would drive out more than experts.
HostShare choose_host_share(Program program, std::span<Device* const> devices, const DecoderLimits& limits,
                            const OffloadOptions& options);

}  // namespace puna
