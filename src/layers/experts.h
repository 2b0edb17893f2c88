#pragma once

#include "layers/feed_forward.h"

namespace puna {

/// How an architecture's router works, where its settings do not say.
struct Routing {
  RouteScores scores = RouteScores::softmax;
  bool normalizes = true;
};

/// A sum of the feed-forward networks that a router chooses for each row, and of any that all rows share.
/// The router reads `routed`, or else the input.
Value mixture_of_experts(const Scope& block, Value input, const FeedForwardOptions& options, const Routing& routing,
                         Value routed = {});

/// The same in a block that has a router, and a dense layer in any other.
Value experts_or_dense(const Scope& block, Value input, const FeedForwardOptions& options, const Routing& routing = {});

}  // namespace puna
