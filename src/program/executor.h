#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "program/expert_cache.h"
#include "program/peers.h"
#include "program/runner.h"

namespace puna {

/// A plan with its memory taken and its weights loaded, ready to replay.
class Executor final : public Runner {
 public:
  /// `group_blocks` is the number of blocks in each stream group. Only a share of a split model has peers.
  Executor(Plan plan, std::span<const size_t> group_blocks, Peers* peers = nullptr);

  // The cache and the segments refer to it.
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const Plan& plan() const override { return plan_; }

  void write(const Value& input, std::span<const std::byte> bytes, size_t first_row = 0) override;
  void run(const RowCounts& rows, Stage stage = Stage::main) override;
  std::span<const float> read(const Value& output, size_t first_row = 0, size_t most_rows = SIZE_MAX) override;

  void copy_block(size_t group, int32_t from, int32_t to) override;
  size_t block_bytes(size_t group) const override;
  void read_block(size_t group, int32_t block, std::span<std::byte> into) override;
  void write_block(size_t group, int32_t block, std::span<const std::byte> from) override;

 private:
  /// The blocks of as many of a group's streams as fit in one buffer.
  struct State {
    size_t group = 0;
    std::unique_ptr<Buffer> buffer;
    size_t block_bytes = 0;
  };
  struct DeviceMemory {
    std::unique_ptr<Buffer> arena;
    std::unique_ptr<Buffer> scratch;
    std::vector<State> states;
    Bindings bindings;
  };

  template <typename Visit>
  void for_each_state(size_t group, const Visit& visit) const;
  DeviceMemory allocate(size_t device, std::span<const size_t> group_blocks) const;
  /// With an address only if the first device can read it.
  std::optional<LentMatrix> borrow(const Weight& weight);
  void prepare_streaming();
  void prepare_caching();
  std::vector<std::unique_ptr<Segment>> prepare(const Placement& placement, const Bindings& first_bindings,
                                                ExpertCache* cache = nullptr) const;
  void start_segments(const RowCounts& rows, Stage stage);
  const RowCounts& rows(Stage stage) const { return rows_[static_cast<size_t>(stage)]; }
  bool is_streamed(Stage stage) const {
    return !streamed_segments_.empty() && rows(stage).tokens >= plan_.streaming->least_tokens;
  }
  bool is_cached(Stage stage) const { return cache_ && rows(stage).tokens <= Caching::most_tokens; }
  const Placement& placement(Stage stage) const {
    if (is_cached(stage)) return plan_.caching->placement;
    return is_streamed(stage) ? plan_.streaming->placement : plan_.placement;
  }

  Plan plan_;
  Peers* peers_;
  std::vector<DeviceMemory> memories_;                            // by device
  std::map<const std::byte*, std::unique_ptr<Buffer>> borrowed_;  // by the host's address
  std::unique_ptr<ExpertCache> cache_;
  std::vector<std::unique_ptr<Segment>> segments_;
  std::vector<std::unique_ptr<Segment>> cached_segments_;
  std::vector<std::unique_ptr<Segment>> streamed_segments_;
  std::array<RowCounts, stage_count> rows_;  // of the last run of each
};

}  // namespace puna
