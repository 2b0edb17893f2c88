#include "cli/split_options.h"

#include <algorithm>
#include <numeric>

#include "base/log.h"
#include "base/machine.h"
#include "base/strings.h"
#include "base/version.h"
#include "cli/gpu_options.h"
#include "cluster/meeting.h"
#include "cluster/ranks.h"

namespace puna::cli {
namespace {

void share_host(const cluster::Launch& launch, HardwareOptions& hardware) {
  const size_t due = std::max<size_t>(host_cores() / launch.host_ranks, 1);
  if (usable_cores() < (hardware.cpu.threads == 0 ? due : std::min(due, hardware.cpu.threads))) {
    log::warning("this rank may use only {} of the {} cores of {}; give mpirun --bind-to none", usable_cores(),
                 host_cores(), host_name());
  }
  if (hardware.cpu.threads == 0) hardware.cpu.threads = std::min(usable_cores(), due);

  const std::vector<double>& proportions = hardware.split.proportions;
  double part = 1 / static_cast<double>(launch.host_ranks);
  if (launch.host_ranks == launch.ranks && proportions.size() == launch.ranks)
    part = proportions[hardware.split.ranks->member()] / std::reduce(proportions.begin(), proportions.end());
  if (launch.host_ranks > 1) hardware.cpu.most_bytes = static_cast<size_t>(part * static_cast<double>(free_memory()));
}

}  // namespace

void set_split_mode(SplitOptions& split, std::string_view name) {
  // llama.cpp's split by rows is an earlier form of that by tensor.
  split.mode =
      static_cast<cluster::SplitMode>(std::min<size_t>(parse_choice(name, {"none", "layer", "tensor", "row"}), 2));
}

void set_proportions(SplitOptions& split, std::string_view list) {
  std::string commas(list);
  std::ranges::replace(commas, '/', ',');
  split.proportions.clear();
  for (const std::string_view item : puna::split(commas, ',')) {
    const double proportion = parse_number(trim(item), 0, 1e12);
    split.proportions.push_back(proportion > 0 ? std::max(proportion, 1e-6) : 0);
  }
  // As in llama.cpp, whose default this is.
  if (std::ranges::all_of(split.proportions, [](double proportion) { return proportion == 0; }))
    split.proportions.clear();
}

void add_split_options(OptionTable& options, HardwareOptions& hardware) {
  options.add(
      "-sm --split-mode MODE $LLAMA_ARG_SPLIT_MODE",
      "how several GPUs or ranks share a model: layer, tensor or none (layer, unless it fits on one GPU)",
      for_gpu(options, hardware, "-sm", [&hardware](std::string_view name) { set_split_mode(hardware.split, name); }));
  options.add(
      "-ts --tensor-split LIST $LLAMA_ARG_TENSOR_SPLIT", "their proportions, such as 3,1",
      for_gpu(options, hardware, "-ts", [&hardware](std::string_view list) { set_proportions(hardware.split, list); }));
}

void add_rank_options(OptionTable& options, SplitOptions& split) {
  options.add(
      "--rank-timeout SECONDS", "under mpirun, end the job when a rank is silent for so long; 0 for never (30)",
      [&split](std::string_view text) { split.patience = std::chrono::seconds(parse_integer(text, 0, 86400)); });
}

bool join_ranks(const OptionTable& options, HardwareOptions& hardware) {
  const cluster::Launch launch = cluster::read_launch();
  SplitOptions& split = hardware.split;
  if (launch.ranks < 2) return false;
  // Here they are of use without a GPU.
  std::erase_if(hardware.gpu_flags, [&](const std::string& flag) {
    return flag == options.given_as("-sm") || flag == options.given_as("-ts");
  });
  if (split.mode == cluster::SplitMode::none) return false;
  split.ranks = cluster::link_ranks(split.patience);
  split.host_rank = launch.host_rank;
  const std::string own = fmt::format("`puna {}` of version {}", options.verb(), version());
  try {
    cluster::Meeting(split.ranks.get()).require_same(own, [&](const std::string& other) {
      return fmt::format("runs {}, but rank 0 runs {}; all need the same", other, own);
    });
    share_host(launch, hardware);
  } catch (const cluster::Refused& refusal) {
    log::debug("{}", refusal.what());
  }
  return !split.ranks->is_leader();
}

}  // namespace puna::cli
