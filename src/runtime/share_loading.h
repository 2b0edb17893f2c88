#pragma once

#include <functional>
#include <vector>

#include "cluster/meeting.h"
#include "engine/memory_plan.h"
#include "formats/checkpoint.h"
#include "runtime/hardware.h"

// How a model is fitted to its devices. Each member of a split model does this for its own share, in step with the
// others. A model that is not split has one member.
namespace puna {

/// What the leader has decided, as plain bytes for the other ranks.
struct Loading {
  DecoderLimits limits;
  CacheTypes cache_types;
  bool wants_head = false;
  size_t image_width = 0;
  size_t least_context = 0;  // to which the context may shrink in order to fit; 0 if it may not
  size_t contexts = 0;       // that the pool is to hold; 0 leaves the pool as the limits have it
  size_t cache_bytes = 0;    // that it is to hold beyond those
  cluster::SplitMode mode = cluster::SplitMode::none;
};

/// A model with the user's changes made.
struct Recordable {
  const Checkpoint* checkpoint = nullptr;
  std::vector<float> adapter_scales;

  Program record(const Loading& loading) const;
};

/// Ready for its weights.
struct PlannedShare {
  Plan plan;
  DecoderLimits limits;  // on which all members have agreed
  MemoryBudget budget;   // of all of them together, but for one GPU
};

/// `whole` is the model, recorded for that loading.
PlannedShare plan_share(const cluster::Meeting& meeting, Hardware& hardware, const Recordable& model, Program whole,
                        Loading loading, const cluster::Split& split);

}  // namespace puna
