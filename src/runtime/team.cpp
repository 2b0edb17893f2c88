#include "runtime/team.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <set>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/machine.h"
#include "base/units.h"
#include "cluster/member.h"
#include "models/model.h"

namespace puna {
namespace {

using cluster::Meeting;
using cluster::SplitMode;

/// A rank should not have to read the whole of a model that it holds a part of.
constexpr size_t most_compared_bytes = size_t{256} << 20;

std::string describe(const Program& program) {
  Hash hash;
  for (const Op& op : program.ops) {
    const Operands used = operands(op);
    hash.add(fmt::format("{} {}", op_name(op), used.writes.front().width));
    for (const Weight& weight : used.weights) hash.add(fmt::format("{} {}", weight->name, weight->type->name));
  }
  return std::to_string(hash.value());
}

void check_ranks(const SplitOptions& split) {
  const std::vector<double>& given = split.proportions;
  if (!given.empty() && (given.size() != split.ranks->members() || std::ranges::min(given) == 0))
    fail_usage("--tensor-split should have a number above 0 for each of the {} ranks, but is {}",
               split.ranks->members(), fmt::join(given, ","));
}

/// Compares the ranks' models, and returns the leader's proportions.
std::vector<double> compare_ranks(const Meeting& meeting, const cluster::Link& ranks,
                                  const std::vector<double>& own_proportions,
                                  const std::function<std::string()>& identify) {
  std::string identity;
  meeting.attempt([&] { identity = identify(); });
  meeting.require_same(identity, [](const std::string& /*other*/) {
    return "has another model than rank 0; all need the same files, adapters and overrides";
  });
  std::vector<double> proportions(ranks.members());
  for (size_t rank = 0; rank < proportions.size(); ++rank)
    proportions[rank] = meeting.gather(rank < own_proportions.size() ? own_proportions[rank] : 1).front();
  return proportions;
}

/// A host may have more ranks than GPUs, and each rank would count on all of its GPU's memory.
void share_gpu(const Meeting& meeting, const Hardware& hardware) {
  Device& device = *hardware.devices().front();
  const std::string own = host_name() + " " + device.identity();
  const auto ranks = static_cast<size_t>(std::ranges::count(meeting.gather_text(own), own));
  meeting.attempt([&] {
    if (ranks > 1) device.share_among(ranks);
  });
}

std::string identify(const Recordable& model, const Program& whole) {
  return fmt::format("{} {}", hash_weights(*model.checkpoint, most_compared_bytes), describe(whole));
}

void report_ranks(const Meeting& meeting, const Plan& plan) {
  std::set<Weight> weights;
  for (const Op& op : plan.program.ops) {
    if (!std::holds_alternative<Embed>(op))
      std::ranges::copy(operands(op).weights, std::inserter(weights, weights.end()));
  }
  size_t bytes = 0;
  for (const Weight& weight : weights) bytes += weight->bytes();
  const std::vector<std::string> lines =
      meeting.gather_text(fmt::format("rank {}, on {}, holds {} of weights in process {}", meeting.member(),
                                      host_name(), format_bytes(bytes), process_id()));
  for (const std::string& line : std::span(lines).first(meeting.member() == 0 ? lines.size() : 0))
    log::info("{}", line);
}

std::unique_ptr<cluster::Member> load_share(const Meeting& meeting, const Hardware& hardware, PlannedShare share,
                                            cluster::Link& link, const std::function<GpuLink*(const Plan&)>& prepare) {
  std::unique_ptr<cluster::Member> member;
  meeting.attempt([&] {
    const std::vector<size_t> blocks = count_blocks(share.plan.program, share.limits);
    GpuLink* direct = prepare(share.plan);
    member = std::make_unique<cluster::Member>(std::move(share.plan), blocks, link, direct);
  });
  const Plan& plan = member->executor().plan();
  const bool has_ranks = hardware.options().split.ranks != nullptr;
  hardware.report(plan, share.limits, has_ranks ? ", for " + link.name(link.member()) : "");
  if (has_ranks) report_ranks(meeting, plan);
  return member;
}

}  // namespace

Team::~Team() {
  // They have had their last order, unless the leader failed before it could give any.
  if (!links_.empty()) links_.front()->abandon("the model is no longer loaded");
  for (std::thread& thread : threads_) thread.join();
}

size_t Team::ranks() const {
  const auto& ranks = hardware_.options().split.ranks;
  return ranks ? ranks->members() : 1;
}

std::vector<std::string> Team::gpus() const {
  std::vector<std::string> names;
  const auto add = [&](const Hardware& hardware) {
    if (const std::optional<std::string> name = hardware.gpu()) names.push_back(*name);
  };
  add(hardware_);
  for (const auto& companion : companions_) add(*companion);
  return names;
}

/// One GPU that holds everything answers a single user sooner than several would.
bool Team::wants_several_gpus(const Program& whole, const DecoderLimits& limits) const {
  const HardwareOptions& options = hardware_.options();
  if (!hardware_.gpu() || hardware_.allowed_gpus().size() < 2 || options.offload.layers == 0U) return false;
  if (options.split.mode) return options.split.mode != SplitMode::none;
  if (options.gpus || !options.split.proportions.empty()) return true;
  OffloadOptions as_asked = options.offload;
  as_asked.fits = false;
  Program trial = whole;
  trial.host_share = choose_host_share(whole, hardware_.devices(), limits, as_asked);
  return !fits_on_first(trial, hardware_.devices(), limits);
}

void Team::open_companions() {
  const HardwareOptions& own = hardware_.options();
  const std::vector<std::string>& allowed = hardware_.allowed_gpus();
  const auto proportion = [&](size_t gpu, const Hardware* opened) {
    if (!own.split.proportions.empty()) return gpu < own.split.proportions.size() ? own.split.proportions[gpu] : 0;
    if (mode_ == SplitMode::tensor || opened == nullptr) return 1.0;
    return static_cast<double>(opened->devices().front()->free_bytes() + 1);
  };
  const size_t main = hardware_.main_gpu();
  proportions_ = {proportion(main, &hardware_)};
  for (size_t turn = 1; turn < allowed.size(); ++turn) {
    const size_t gpu = (main + turn) % allowed.size();
    if (proportion(gpu, nullptr) == 0) continue;
    HardwareOptions options = own;
    options.gpus = {allowed[gpu]};
    options.main_gpu = 0;
    options.split = {};
    options.is_companion = true;
    options.cpu.profile = nullptr;
    // Each would otherwise count on all of the host's memory.
    options.cpu.most_bytes = std::min(own.cpu.most_bytes, free_memory()) / allowed.size();
    auto companion = std::make_unique<Hardware>(std::move(options));
    if (!companion->gpu()) continue;
    proportions_.push_back(proportion(gpu, companion.get()));
    companions_.push_back(std::move(companion));
  }
  if (!companions_.empty()) links_ = cluster::link_threads(gpus());
}

/// Only when every member has placed its share is it sure that all use their GPUs.
GpuLink* Team::direct_link(size_t member) {
  std::call_once(has_direct_links_, [&] {
    if (companions_.empty() || gpus().size() <= companions_.size()) return;
    std::vector<Device*> gpus = {hardware_.devices().front()};
    for (const auto& companion : companions_) gpus.push_back(companion->devices().front());
    direct_links_ = link_gpus(gpus);
  });
  return direct_links_.empty() ? nullptr : direct_links_[member].get();
}

void Team::start_companions(const Recordable& model, const Loading& loading, const Program& whole) {
  for (size_t member = 1; member < links_.size(); ++member) {
    // A plain capture of `whole` would be const, and could not be moved.
    threads_.emplace_back([this, member, model, loading, whole = whole]() mutable {
      const Meeting meeting(links_[member].get());
      Hardware& hardware = *companions_[member - 1];
      try {
        PlannedShare share = plan_share(meeting, hardware, model, std::move(whole), loading, {proportions_, "GPUs"});
        follow(*load_share(meeting, hardware, std::move(share), *links_[member],
                           [&](const Plan& /*plan*/) { return direct_link(member); }));
      } catch (const cluster::Refused&) {
        return;
      } catch (const std::exception& error) {
        links_[member]->abandon(error.what());
      }
    });
  }
}

std::unique_ptr<Decoder> Team::load(const Recordable& model, Program whole, Loading loading,
                                    const std::function<void(const Plan&)>& planned) {
  const SplitOptions& split = hardware_.options().split;
  mode_ = split.mode.value_or(SplitMode::layer);
  if (split.ranks) check_ranks(split);
  if (!split.ranks && wants_several_gpus(whole, loading.limits)) open_companions();
  cluster::Link* link = links_.empty() ? split.ranks.get() : links_.front().get();
  loading.mode = mode_ = link == nullptr ? SplitMode::none : mode_;
  const Meeting meeting(link);
  start_companions(model, loading, whole);
  if (split.ranks) {
    for (size_t rank = 1; rank < link->members(); ++rank)
      link->post(rank, cluster::Topic::orders, std::as_bytes(std::span(&loading, 1)));
    proportions_ = compare_ranks(meeting, *link, split.proportions, [&] { return identify(model, whole); });
    share_gpu(meeting, hardware_);
  }
  PlannedShare share =
      plan_share(meeting, hardware_, model, std::move(whole), loading, {proportions_, split.ranks ? "ranks" : "GPUs"});
  budget_ = share.budget;
  const DecoderLimits limits = share.limits;
  if (link != nullptr) {
    auto member = load_share(meeting, hardware_, std::move(share), *link, [&](const Plan& plan) {
      planned(plan);
      return direct_link(0);
    });
    return std::make_unique<Decoder>(lead(std::move(member), mode_), limits);
  }
  planned(share.plan);
  const std::vector<size_t> blocks = count_blocks(share.plan.program, limits);
  auto decoder = std::make_unique<Decoder>(std::make_unique<Executor>(std::move(share.plan), blocks), limits);
  hardware_.report(decoder->plan(), limits);
  return decoder;
}

bool follow_leader(const HardwareOptions& options, const std::function<Recordable(Checkpoint&)>& open) {
  cluster::Link& link = *options.split.ranks;
  cluster::Bytes order;
  link.receive(0, cluster::Topic::orders, order);
  if (order.empty()) return false;
  Loading loading;
  if (order.size() != sizeof(loading)) fail("rank {} runs another build than rank 0; all need the same", link.member());
  std::memcpy(&loading, order.data(), sizeof(loading));
  const Meeting meeting(&link);
  try {
    std::unique_ptr<Hardware> hardware;
    Checkpoint checkpoint;
    Recordable model;
    Program whole;
    const std::vector<double> proportions = compare_ranks(meeting, link, {}, [&] {
      hardware = std::make_unique<Hardware>(options);
      model = open(checkpoint);
      whole = model.record(loading);
      return identify(model, whole);
    });
    share_gpu(meeting, *hardware);
    PlannedShare share = plan_share(meeting, *hardware, model, std::move(whole), loading, {proportions, "ranks"});
    checkpoint = {};
    follow(*load_share(meeting, *hardware, std::move(share), link, [](const Plan& /*plan*/) { return nullptr; }));
  } catch (const cluster::Refused& refusal) {
    log::debug("{}", refusal.what());
  }
  return true;
}

}  // namespace puna
