#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "program/expert_layout.h"
#include "program/expert_policy.h"
#include "program/expert_speeds.h"

namespace puna {

/// Keeps some of the host's experts on a GPU, and computes their ops on both devices at once.
class ExpertCache {
 public:
  /// What it needs of its executor.
  struct Surroundings {
    /// With an address only if the GPU can read it.
    std::function<std::optional<LentMatrix>(const Weight&)> lend;
    /// All rows of a value of the step, until the next call.
    std::function<std::span<const float>(const Value&)> read;
  };

  /// The plan outlives it, and the host has loaded its weights. `bindings` are the GPU's.
  ExpertCache(const Plan& plan, const ExpertLayout& layout, Bindings bindings, Surroundings surroundings);
  ~ExpertCache();
  ExpertCache(const ExpertCache&) = delete;
  ExpertCache& operator=(const ExpertCache&) = delete;

  /// For the GPU's other segments in a cached step.
  const Bindings& bindings() const { return bindings_; }
  /// For one of the plan's cached ops.
  std::unique_ptr<Segment> segment(size_t op);
  /// Between steps, since taking memory waits for the GPU. A cache with no given size gets more slots if it is full.
  void grow();

 private:
  struct Slot {
    Buffer* buffer;
    size_t offset;
  };
  struct Bank {
    size_t slot_bytes;
    size_t most_slots;
    ExpertPolicy policy;
    std::vector<Slot> slots;
  };
  struct Matrix {
    Weight weight;
    size_t offset;  // in a slot
    std::optional<LentMatrix> lent;
  };
  struct Layer {
    Experts op;
    size_t bank = 0;
    size_t number = 0;  // in the bank
    size_t table_offset = 0;
    std::vector<std::byte*> table;
    std::vector<Matrix> matrices;
    std::unique_ptr<Segment> gpu_alone;
    std::unique_ptr<Segment> gpu_part;
    std::unique_ptr<Segment> host_part;
    std::unique_ptr<Segment> sum_of_parts;
  };
  /// Values that the recorded program has no place for. All layers use them in turn.
  struct Spares {
    std::unique_ptr<Buffer> input;
    std::unique_ptr<Buffer> choices;
    std::unique_ptr<Buffer> shares;
    std::unique_ptr<Buffer> gpu_part;
    std::unique_ptr<Buffer> host_part;
  };
  class LayerSegment;

  bool grows() const { return !options_.bytes; }
  void add_bank(const Plan& plan, const ExpertLayout::Bank& layout);
  void add_slots(Bank& bank, size_t count);
  size_t next_slots(const Bank& bank) const;
  void prepare(Layer& layer, const RowCounts& capacity);
  void run(Layer& layer, const RowCounts& rows);
  /// Fills both lists of choices, and brings the policy up to date.
  ExpertPolicy::Decision divide_choices(const Layer& layer);
  void upload(Layer& layer, std::span<const ExpertPolicy::Upload> uploads);
  void count_capacity();
  void count(const ExpertPolicy::Decision& decision, size_t slot_bytes);

  Device& gpu_;
  Device& host_;
  const ExpertCacheOptions& options_;
  std::shared_ptr<ExpertCacheCounts> counts_;
  size_t capacity_bytes_ = 0;
  size_t steps_until_growth_ = 0;
  Bindings bindings_;
  Surroundings surroundings_;
  std::vector<std::unique_ptr<Buffer>> slot_memory_;
  std::unique_ptr<Buffer> tables_;
  std::unique_ptr<Buffer> scratch_;
  Spares on_gpu_;
  Spares on_host_;
  std::vector<Bank> banks_;
  std::map<size_t, Layer> layers_;  // by op
  ExpertSpeeds speeds_;
  // Counted from the op's first expert, with -1 for those that the device is not to compute.
  std::vector<int32_t> gpu_choices_;
  std::vector<int32_t> host_choices_;
};

}  // namespace puna
