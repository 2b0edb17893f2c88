#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "backends/gpu_link.h"
#include "engine/decoder.h"
#include "runtime/share_loading.h"

namespace puna {

/// All that runs one model: one member, or one for each GPU, each on a thread, or one for each rank. It outlives the
/// decoder.
class Team {
 public:
  explicit Team(const HardwareOptions& options) : hardware_(options) {}
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  /// The leader's, which also has what is never split: a projector, and a draft model.
  Hardware& hardware() { return hardware_; }

  /// Once. `whole` is the model, recorded for that loading. `planned` is called with the leader's plan when the
  /// checkpoint is no longer needed, and before the weights arrive.
  std::unique_ptr<Decoder> load(const Recordable& model, Program whole, Loading loading,
                                const std::function<void(const Plan&)>& planned);

  const MemoryBudget& budget() const { return budget_; }
  cluster::SplitMode mode() const { return mode_; }
  size_t ranks() const;
  std::vector<std::string> gpus() const;

 private:
  bool wants_several_gpus(const Program& whole, const DecoderLimits& limits) const;
  void open_companions();
  void start_companions(const Recordable& model, const Loading& loading, const Program& whole);
  GpuLink* direct_link(size_t member);

  Hardware hardware_;
  cluster::SplitMode mode_ = cluster::SplitMode::none;
  MemoryBudget budget_;
  std::vector<double> proportions_;  // by member, as are the links
  std::vector<std::unique_ptr<Hardware>> companions_;
  std::vector<std::unique_ptr<cluster::Link>> links_;
  std::once_flag has_direct_links_;
  std::vector<std::unique_ptr<GpuLink>> direct_links_;
  std::vector<std::thread> threads_;
};

/// For any rank but the first: runs its share of the next model that the leader loads, for as long as the leader has
/// it. False if the leader has ended instead. `open` fills in the checkpoint, with the user's changes.
bool follow_leader(const HardwareOptions& options, const std::function<Recordable(Checkpoint&)>& open);

}  // namespace puna
