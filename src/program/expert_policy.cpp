#include "program/expert_policy.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace puna {
namespace {

/// After so many steps a use counts half.
constexpr double half_life = 32;
/// The hits that a lead of one use is expected to bring. Much of a small lead is chance.
constexpr double hits_per_lead = 0.5;

}  // namespace

double ExpertPolicy::Costs::layer_time(size_t uploaded, size_t computed) const {
  const auto uploads = static_cast<double>(uploaded);
  return std::max(uploads * upload, uploads * staging + static_cast<double>(computed) * compute);
}

ExpertPolicy::ExpertPolicy(std::span<const size_t> experts, size_t slots)
    : slots_(slots), growth_(std::exp2(1 / (half_life * static_cast<double>(experts.size())))) {
  size_t total = 0;
  for (const size_t count : experts) first_entries_.push_back(std::exchange(total, total + count));
  entries_.resize(total);
  heap_.reserve(slots);
  const size_t most = std::ranges::max(experts);
  in_use_.reserve(most);
  misses_.reserve(most);
  uploads_.reserve(most);
}

void ExpertPolicy::add_slots(size_t count) {
  slots_ += count;
  heap_.reserve(slots_);
}

void ExpertPolicy::empty_slots() {
  for (Entry& entry : entries_) entry.slot = no_slot;
  heap_.clear();
  used_slots_ = 0;
}

void ExpertPolicy::begin_turn() {
  ++turn_;
  misses_.clear();
  uploads_.clear();
  use_ *= growth_;
  constexpr double most_use = 0x1p64;
  if (use_ < most_use) return;
  use_ /= most_use;
  for (Entry& entry : entries_) entry.score /= most_use;
  for (Tenant& tenant : heap_) tenant.score /= most_use;
  // Scores that have become 0 now tie.
  std::ranges::make_heap(heap_, std::greater());
}

void ExpertPolicy::push(Tenant tenant) {
  heap_.push_back(tenant);
  std::ranges::push_heap(heap_, std::greater());
}

ExpertPolicy::Tenant ExpertPolicy::pop() {
  std::ranges::pop_heap(heap_, std::greater());
  const Tenant lowest = heap_.back();
  heap_.pop_back();
  return lowest;
}

bool ExpertPolicy::find_victim() {
  while (!heap_.empty()) {
    const Entry& entry = entries_[heap_.front().entry];
    if (entry.last_turn == turn_) {
      in_use_.push_back(pop().entry);
    } else if (entry.score > heap_.front().score) {
      push({entry.score, pop().entry});
    } else {
      return true;
    }
  }
  return false;
}

double ExpertPolicy::added_time(const Costs& costs) const {
  const size_t left = misses_.size() - uploads_.size();
  return costs.layer_time(uploads_.size() + 1, left - 1) - costs.layer_time(uploads_.size(), left);
}

/// Nobody contends for it, so an upload pays if the expert comes often enough, however far off that is. To upload once
/// the host has spent that time on it takes at most twice as long as knowing the future would.
bool ExpertPolicy::has_earned_a_free_slot(const Entry& miss, const Costs& costs) const {
  return static_cast<double>(miss.turns_on_host) * costs.compute >= added_time(costs);
}

/// Against the added time stand the hits that the change gains or loses later.
bool ExpertPolicy::is_worth_a_slot(const Entry& miss, const Costs& costs) const {
  const double lead = (miss.score - heap_.front().score) / use_;
  return lead * hits_per_lead * costs.compute > added_time(costs);
}

ExpertPolicy::Decision ExpertPolicy::decide(size_t layer, std::span<const int32_t> choices, const Rule& rule,
                                            const std::optional<Costs>& growth) {
  begin_turn();
  const size_t first = first_entries_[layer];
  size_t hits = 0;
  for (const int32_t choice : choices) {
    if (choice < 0) continue;
    const size_t index = first + static_cast<size_t>(choice);
    Entry& entry = entries_[index];
    if (std::exchange(entry.last_turn, turn_) == turn_) continue;
    entry.score += use_;
    if (entry.slot == no_slot) {
      misses_.push_back(index);
    } else {
      ++hits;
    }
  }
  std::ranges::sort(misses_, {}, [&](size_t index) { return std::pair(-entries_[index].score, index); });

  const auto* share = std::get_if<FixedShare>(&rule);
  const size_t homeless = misses_.size() - std::min(misses_.size(), slots_ - used_slots_);
  // A layer has few misses, so the fractions are carried on.
  if (share != nullptr) owed_uploads_ += (1 - share->for_host) * static_cast<double>(homeless);
  for (const size_t index : misses_) {
    Entry& miss = entries_[index];
    if (!is_full()) {
      if (growth && !has_earned_a_free_slot(miss, *growth)) continue;
      miss.slot = used_slots_++;
    } else if (find_victim() &&
               (share != nullptr ? owed_uploads_ >= 1 : is_worth_a_slot(miss, std::get<Costs>(rule)))) {
      miss.slot = std::exchange(entries_[pop().entry].slot, no_slot);
      if (share != nullptr) --owed_uploads_;
    } else {
      break;
    }
    in_use_.push_back(index);
    uploads_.push_back({index - first, miss.slot});
  }
  for (const size_t index : misses_) {
    Entry& miss = entries_[index];
    miss.turns_on_host = miss.slot == no_slot ? miss.turns_on_host + 1 : 0;
  }
  owed_uploads_ -= std::floor(owed_uploads_);
  for (const size_t index : in_use_) push({entries_[index].score, index});
  in_use_.clear();
  return {hits, uploads_, misses_.size() - uploads_.size()};
}

}  // namespace puna
