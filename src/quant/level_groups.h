#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/lanes.h"
#include "quant/layouts.h"

// Fitting scale * level - minimum to groups of weights. Each lane holds one group, so no sum crosses lanes.
namespace puna {

/// Below this, a value or a sum counts as 0, so that no quotient overflows.
inline constexpr float negligible = 1e-30F;

inline Floats quotient_or_zero(Floats dividend, Floats divisor) {
  const auto is_usable = magnitudes(divisor) > negligible;
  return is_usable ? dividend / (is_usable ? divisor : all_lanes(1)) : Floats{};
}

inline Floats nearest_within(Floats values, float least, float most) {
  constexpr float rounder = 0x1.8p23F;
  return (lesser(greater(values, all_lanes(least)), all_lanes(most)) + rounder) - rounder;
}

template <IntegerLayout layout>
struct Levels {
  static constexpr int of_code(int code) { return (layout.has_levels ? layout.levels[code] : code) - layout.zero; }

  /// Other engines' kernels negate a weight, so -128 is left out.
  static constexpr float least = std::max(of_code(0) == 0 && layout.has_levels ? of_code(15) : of_code(0), -127);
  static constexpr float most = of_code(of_code(0) == 0 && layout.has_levels ? 7 : (1 << layout.bits) - 1);

  /// For listed levels, the nearest code to each half of a unit from `least` on.
  static constexpr auto codes = [] {
    std::array<uint8_t, layout.has_levels ? 2 * static_cast<size_t>(most - least) + 1 : 0> nearest{};
    for (size_t half = 0; half < nearest.size(); ++half) {
      const auto distance = [middle = least + 0.5F * static_cast<float>(half) + 0.25F](int code) {
        return (static_cast<float>(of_code(code)) - middle) * (static_cast<float>(of_code(code)) - middle);
      };
      for (uint8_t code = 1; code < 16; ++code)
        nearest[half] = distance(code) < distance(nearest[half]) ? code : nearest[half];
    }
    return nearest;
  }();
  static constexpr auto listed = [] {
    std::array<float, codes.size()> levels{};
    std::ranges::transform(codes, levels.begin(), [](int code) { return static_cast<float>(of_code(code)); });
    return levels;
  }();

  static Floats nearest(Floats values) {
    if constexpr (layout.has_levels) {
      using Ints = int __attribute__((vector_size(sizeof(Floats))));
      const Floats within = lesser(greater(values, all_lanes(least)), all_lanes(most));
      const Ints halves = __builtin_convertvector((within - least) * 2, Ints);
      return Floats{listed[halves[0]], listed[halves[1]], listed[halves[2]], listed[halves[3]]};
    }
    return nearest_within(values, least, most);
  }

  static uint8_t code_of(float level) {
    if constexpr (layout.has_levels) return codes[static_cast<size_t>((level - least) * 2)];
    return static_cast<uint8_t>(static_cast<int>(level) + layout.zero);
  }
};

struct Grid {
  Floats scale{};
  Floats minimum{};
};

/// The best of the grids that it has been offered, in each lane.
struct BestGrid : Grid {
  Floats error = all_lanes(std::numeric_limits<float>::infinity());

  void offer(const Grid& grid, Floats its_error) {
    const auto is_better = its_error < error;
    *this = {{is_better ? grid.scale : scale, is_better ? grid.minimum : minimum}, is_better ? its_error : error};
  }
};

/// Sums by importance, of the nearest levels on a grid and of what they leave of the values. Sums of the values
/// themselves would lose a small error in their rounding.
struct GridSums {
  Floats rests_squared{};
  Floats rests_by_levels{};
  Floats levels_squared{};
  Floats rests{};
  Floats levels{};
};

template <IntegerLayout layout>
class LevelGroups {
 public:
  static constexpr size_t size = layout.group_size;

  /// Lanes past `count` repeat the last group.
  void load(const float* values, const float* importance, size_t count) {
    const auto gather = [count](const float* first) {
      const auto of = [&](size_t lane) { return first[std::min(lane, count - 1) * size]; };
      return Floats{of(0), of(1), of(2), of(3)};
    };
    total = Floats{};
    lowest = highest = gather(values);
    for (size_t index = 0; index < size; ++index) {
      values_[index] = gather(values + index);
      total += importance_[index] = gather(importance + index);
      lowest = lesser(lowest, values_[index]);
      highest = greater(highest, values_[index]);
    }
  }

  /// Inlined, so that the sums that a caller does not read cost nothing.
  [[gnu::always_inline]] GridSums measure(const Grid& grid) const {
    const Floats inverse = quotient_or_zero(all_lanes(1), grid.scale);
    GridSums sums;
#pragma GCC unroll 2
    for (size_t index = 0; index < size; ++index) {
      const Floats raised = layout.minimums ? values_[index] + grid.minimum : values_[index];
      const Floats level = Levels<layout>::nearest(raised * inverse);
      const Floats rest = raised - level * grid.scale;
      const Floats weighed_level = importance_[index] * level;
      const Floats weighed_rest = importance_[index] * rest;
      sums.rests_squared += weighed_rest * rest;
      sums.rests_by_levels += weighed_level * rest;
      sums.levels_squared += weighed_level * level;
      sums.rests += weighed_rest;
      sums.levels += weighed_level;
    }
    return sums;
  }

  [[gnu::noinline]] Floats error(const Grid& grid) const { return measure(grid).rests_squared; }

  /// Offers the grid that best fits the levels which another one gives.
  [[gnu::noinline]] void refit(const Grid grid, BestGrid& best) const {
    const GridSums sums = measure(grid);
    Floats stretch = quotient_or_zero(sums.rests_by_levels, sums.levels_squared);
    Floats shift{};
    if constexpr (layout.minimums) {
      const Floats mean_level = sums.levels / total;
      const Floats spread = sums.levels_squared - mean_level * sums.levels;
      const Floats slope = quotient_or_zero(sums.rests_by_levels - mean_level * sums.rests, spread);
      const Floats intercept = sums.rests / total - slope * mean_level;
      // The factors of a super-block have no sign.
      const auto is_allowed =
          spread > 1e-4F * sums.levels_squared && (layout.factor_bits == 0 ? Floats{} : intercept - grid.minimum) <= 0;
      stretch = is_allowed ? slope : stretch;
      shift = is_allowed ? intercept : shift;
    }
    const Floats gain = stretch * sums.rests_by_levels + (layout.minimums ? shift * sums.rests : Floats{});
    best.offer({grid.scale + stretch, grid.minimum - shift}, sums.rests_squared - gain);
  }

  /// The codes of a lane start at `codes[lane]`.
  void write_codes(const Grid& grid, const std::array<uint8_t*, lanes>& codes) const {
    const Floats inverse = quotient_or_zero(all_lanes(1), grid.scale);
    for (size_t index = 0; index < size; ++index) {
      const Floats level = Levels<layout>::nearest((values_[index] + grid.minimum) * inverse);
      for (size_t lane = 0; lane < lanes; ++lane) codes[lane][index] = Levels<layout>::code_of(level[lane]);
    }
  }

  Floats total;  // of the importance
  Floats lowest;
  Floats highest;

 private:
  std::array<Floats, size> values_;
  std::array<Floats, size> importance_;
};

}  // namespace puna
