#pragma once

#include "options/option_table.h"
#include "runtime/hardware.h"

// The options that share a model among several GPUs, or among the ranks that mpirun starts.
namespace puna::cli {

void set_split_mode(SplitOptions& split, std::string_view name);
void set_proportions(SplitOptions& split, std::string_view list);
/// -sm and -ts. They follow the other options of the GPU.
void add_split_options(OptionTable& options, HardwareOptions& hardware);
/// For a verb that calls `join_ranks`.
void add_rank_options(OptionTable& options, SplitOptions& split);

/// Joins the job, if mpirun has started several ranks and they are to share a model, and leaves this rank its part of
/// the host's cores and memory. Fails if they are not the same program. True for every rank but the first, which is
/// then to follow that one.
bool join_ranks(const OptionTable& options, HardwareOptions& hardware);

}  // namespace puna::cli
