// The search for the types in which a run of weights is an entry of a codebook. At a scale s, an entry's error is
// a constant less 2 * s * (match - s / 2 * energy), so two sums for each entry serve every scale, and all are compared.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/lanes.h"
#include "quant/encode.h"

namespace puna {
namespace {

constexpr int most_factor = 31;
constexpr size_t sign_run = 8;
/// Entries are compared in pages, and only the best page is looked at one by one.
constexpr size_t page_vectors = 8;

struct EntrySums {
  Floats match;   // of the magnitudes with the entry's levels, by importance
  Floats energy;  // of the levels with themselves
};

struct Choice {
  float match = 0;
  float energy = 0;

  float gain(float scale) const { return scale * (2 * match - scale * energy); }
  float best_scale() const { return match / energy; }
};

template <size_t entry_size>
class EntrySearch {
 public:
  explicit EntrySearch(const TensorType& type)
      : layout_(type.layout),
        vectors_((size_t{1} << layout_.index_bits) / lanes),
        // Those two spend the bit on a wider index.
        has_even_signs_(&type != &types::iq2_s && &type != &types::iq3_s),
        levels_(vectors_ * entry_size),
        sums_(super_block_size / entry_size * vectors_) {
    for (size_t entry = 0; entry < vectors_ * lanes; ++entry) {
      for (size_t place = 0; place < entry_size; ++place) {
        const uint32_t nibble = type.codebook[entry] >> (place % 4 * 8 + place / 4 * 4) & 15;
        const auto level = static_cast<float>(layout_.levels[nibble] - layout_.zero);
        levels_[entry / lanes * entry_size + place][entry % lanes] = level;
        top_level_ = std::max(top_level_, level);
      }
    }
  }

  void encode(const float* values, const float* importance, IntegerBlock& block) {
    take_signs(values, importance, block.codes);
    const size_t groups = super_block_size / layout_.group_size;
    std::array<float, 16> scales{};
    for (size_t group = 0; group < groups; ++group) scales[group] = find_free_scale(group, importance);
    const float unit = std::max(std::ranges::max(scales) / most_factor, std::numeric_limits<float>::min());
    Choice whole;
    for (size_t group = 0; group < groups; ++group) {
      const int below = std::clamp(static_cast<int>((scales[group] / unit - 1) / 2) * 2 + 1, 1, most_factor - 2);
      std::array<uint16_t, 8> other{};
      uint16_t* const indexes = block.indexes + group * group_runs();
      const auto [low, high] = std::pair(static_cast<float>(below), static_cast<float>(below + 2));
      const Choice lower = choose(group, low * unit, indexes);
      const Choice higher = choose(group, high * unit, other.data());
      const bool is_higher = higher.gain(high * unit) > lower.gain(low * unit);
      if (is_higher) std::copy_n(other.begin(), group_runs(), indexes);
      block.group_scales[group] = static_cast<int8_t>(is_higher ? high : low);
      whole.match += is_higher ? high * higher.match : low * lower.match;
      whole.energy += is_higher ? high * high * higher.energy : low * low * lower.energy;
    }
    block.scales[0] = to_half(round_to_half(std::ldexp(whole.best_scale(), -layout_.exponent)));
  }

 private:
  size_t group_runs() const { return layout_.group_size / entry_size; }

  /// Where the negative signs must be even in number, the weight that loses least gets the wrong one.
  void take_signs(const float* values, const float* importance, uint8_t* signs) {
    for (size_t first = 0; first < super_block_size; first += sign_run) {
      size_t cheapest = first;
      int negatives = 0;
      for (size_t index = first; index < first + sign_run; ++index) {
        negatives += signs[index] = values[index] < 0 ? 1 : 0;
        magnitudes_[index] = std::abs(values[index]);
        if (importance[index] * magnitudes_[index] < importance[cheapest] * magnitudes_[cheapest]) cheapest = index;
      }
      if (!has_even_signs_ || negatives % 2 == 0) continue;
      signs[cheapest] ^= 1;
      magnitudes_[cheapest] *= -1;
    }
  }

  void sum_entries(size_t run, const float* importance) {
    std::array<Floats, entry_size> weights;
    std::array<Floats, entry_size> weighed;
    for (size_t place = 0; place < entry_size; ++place) {
      weights[place] = all_lanes(importance[run * entry_size + place]);
      weighed[place] = weights[place] * magnitudes_[run * entry_size + place];
    }
    const Floats* level = levels_.data();
    for (EntrySums& entries : std::span(sums_).subspan(run * vectors_, vectors_)) {
      EntrySums sums{};
#pragma GCC unroll 8
      for (size_t place = 0; place < entry_size; ++place, ++level) {
        sums.match += weighed[place] * *level;
        sums.energy += weights[place] * *level * *level;
      }
      entries = sums;
    }
  }

  size_t find_entry(const EntrySums* sums, float scale) const {
    const Floats half_scale = all_lanes(scale / 2);
    const auto merits = [&](size_t vector) { return sums[vector].match - half_scale * sums[vector].energy; };
    Floats best = merits(0);
    Floats best_pages{};
    for (size_t first = 0; first < vectors_; first += page_vectors) {
      Floats most = merits(first);
#pragma GCC unroll 8
      for (size_t vector = 1; vector < page_vectors; ++vector) most = greater(most, merits(first + vector));
      best_pages = most > best ? all_lanes(static_cast<float>(first)) : best_pages;
      best = greater(most, best);
    }
    size_t lane = 0;
    for (size_t other = 1; other < lanes; ++other) lane = best[other] > best[lane] ? other : lane;
    auto vector = static_cast<size_t>(best_pages[lane]);
    while (merits(vector)[lane] < best[lane]) ++vector;
    return vector * lanes + lane;
  }

  Choice choose(size_t group, float scale, uint16_t* indexes) const {
    Choice choice;
    for (size_t run = 0; run < group_runs(); ++run) {
      const EntrySums* sums = &sums_[(group * group_runs() + run) * vectors_];
      const size_t entry = indexes[run] = static_cast<uint16_t>(find_entry(sums, scale));
      choice.match += sums[entry / lanes].match[entry % lanes];
      choice.energy += sums[entry / lanes].energy[entry % lanes];
    }
    return choice;
  }

  float find_free_scale(size_t group, const float* importance) {
    for (size_t run = 0; run < group_runs(); ++run) sum_entries(group * group_runs() + run, importance);
    const float largest =
        std::ranges::max(std::span(magnitudes_).subspan(group * layout_.group_size, layout_.group_size));
    std::array<uint16_t, 8> indexes{};
    Choice best{0, 1};
    for (const float share : {0.65F, 0.75F, 0.85F, 0.95F, 1.05F, 1.17F, 1.32F}) {
      const Choice choice = choose(group, share * largest / top_level_, indexes.data());
      if (choice.match > 0 && choice.gain(choice.best_scale()) > best.gain(best.best_scale())) best = choice;
    }
    return best.best_scale();
  }

  IntegerLayout layout_;
  size_t vectors_;  // of entries
  bool has_even_signs_;
  float top_level_ = 0;
  std::vector<Floats> levels_;   // [vectors][entry size]
  std::vector<EntrySums> sums_;  // [runs of a block][vectors]
  std::array<float, super_block_size> magnitudes_{};
};

template <size_t entry_size>
void encode_blocks(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored) {
  EntrySearch<entry_size> search(type);
  IntegerBlock block{};
  for (size_t first = 0; first < values.size(); first += super_block_size, stored += type.block_bytes) {
    search.encode(&values[first], importance + first, block);
    type.pack(block, stored);
  }
}

}  // namespace

void encode_entries(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored) {
  (type.layout.entry_size == 8 ? encode_blocks<8> : encode_blocks<4>)(type, values, importance, stored);
}

}  // namespace puna
