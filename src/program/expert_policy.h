#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

namespace puna {

/// Decides which experts a GPU keeps in slots of one size, and which misses it leaves to the host. An expert's score
/// counts its uses, the recent ones more, and the lowest score makes way. It has no clock and touches no device.
class ExpertPolicy {
 public:
  /// For one expert, in any one unit of time.
  struct Costs {
    double compute = 0;  // on the host
    double upload = 0;
    double staging = 0;  // the part of an upload that keeps the host from computing

    /// The host and the bus work side by side.
    double layer_time(size_t uploaded, size_t computed) const;
  };
  struct FixedShare {
    double for_host = 0;
  };
  /// For the misses that find no free slot.
  using Rule = std::variant<FixedShare, Costs>;

  struct Upload {
    size_t expert;
    size_t slot;
  };
  /// Of the distinct experts that were chosen.
  struct Decision {
    size_t hits = 0;
    std::span<const Upload> uploads;  // until the next decision
    size_t left_to_host = 0;
  };

  /// `experts` has the number in each layer.
  ExpertPolicy(std::span<const size_t> experts, size_t slots);

  /// For one layer of one step. A negative choice stands for none. No expert that it chose makes way for another.
  /// With `growth`, a miss must earn even a free slot at those costs.
  Decision decide(size_t layer, std::span<const int32_t> choices, const Rule& rule,
                  const std::optional<Costs>& growth = {});
  void add_slots(size_t count);
  void empty_slots();
  bool is_full() const { return used_slots_ == slots_; }
  bool holds(size_t layer, size_t expert) const { return entries_[first_entries_[layer] + expert].slot != no_slot; }

 private:
  static constexpr size_t no_slot = SIZE_MAX;

  struct Entry {
    double score = 0;
    uint64_t last_turn = 0;
    size_t slot = no_slot;
    size_t turns_on_host = 0;  // since it last had a slot
  };
  /// A held expert, with a score that it once had. Hits are many, so they leave this as it is.
  struct Tenant {
    double score;
    size_t entry;

    auto operator<=>(const Tenant&) const = default;
  };

  void begin_turn();
  /// Brings the lowest score that is not in use to the top of the heap. False if all are in use.
  bool find_victim();
  /// Of the layer, with one more upload. It is below 0 where the bus takes work off a busy host.
  double added_time(const Costs& costs) const;
  bool has_earned_a_free_slot(const Entry& miss, const Costs& costs) const;
  bool is_worth_a_slot(const Entry& miss, const Costs& costs) const;
  void push(Tenant tenant);
  Tenant pop();

  size_t slots_;
  size_t used_slots_ = 0;
  std::vector<size_t> first_entries_;  // by layer
  std::vector<Entry> entries_;
  std::vector<Tenant> heap_;
  std::vector<size_t> in_use_;  // entries that are out of the heap until the end of the turn
  std::vector<size_t> misses_;
  std::vector<Upload> uploads_;
  uint64_t turn_ = 0;
  /// What a use adds to a score. It grows, so that no old score has to fade.
  double use_ = 1;
  double growth_;
  double owed_uploads_ = 0;
};

}  // namespace puna
