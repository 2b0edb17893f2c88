#pragma once

#include "cli/projector_options.h"
#include "server/served_model.h"

namespace puna::cli {

/// The options of `puna serve` that each model may have values of its own for.
struct ServedOptions {
  static constexpr size_t default_concurrency = 16;

  /// Fails on what would otherwise show only in each request. `name` is the model's unless it has an alias.
  server::ModelSource source(const std::string& name) const;

  ModelReference model;
  ProjectorReference projector;
  ModelReference draft_model;
  LoadOptions load{
      .concurrency = default_concurrency, .cache_bytes = size_t{8} << 30, .snapshots = 32, .needs_template = true};
  server::ServiceOptions service;
  std::optional<Seconds> sleep_after;
  bool starts_without_adapters = false;
  bool lists_devices = false;
};

void add_served_options(OptionTable& options, ServedOptions& served);

}  // namespace puna::cli
