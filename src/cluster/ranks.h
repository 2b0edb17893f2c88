#pragma once

#include <chrono>
#include <memory>

#include "cluster/link.h"

namespace puna::cluster {

/// What mpirun has told this process. Without mpirun, it is alone.
struct Launch {
  size_t ranks = 1;
  size_t host_ranks = 1;  // those on this host
  size_t host_rank = 0;   // its number among them
};

Launch read_launch();

/// Joins the job, once in the life of a process. A rank that is silent for `patience`, as when its host has gone, ends
/// the job. The link's end waits for that of all others, unless this is a follower that ends by an exception. When the
/// leader's ends, the others get an empty order.
std::unique_ptr<Link> link_ranks(std::chrono::seconds patience);

}  // namespace puna::cluster
