// The search for the types in which each weight has a code of its own. The error has a local minimum for every way of
// rounding a group, so many grids are tried: first with free scales, and then with those that the block can hold.
#include "quant/encode.h"
#include "quant/level_groups.h"

namespace puna {
namespace {

struct Search {
  /// A group's outermost value is placed at this many points, from a share of a level inside the last level to a share
  /// outside it. With minimums, so is its other end, in every combination.
  int tries;
  float inside;
  float outside;
  int mirrored_tries = 0;  // the same, at the last level on the shorter side
  // Of a super-block.
  float least_factor = 0;
  float most_factor = 0;
  int reach = 1;  // to the factors on each side of the nearest
};

namespace searches {
constexpr Search q4_0{13, 1.5F, 1.5F, 5};
constexpr Search q5_0{15, 2.5F, 1, 4};
constexpr Search q8_0{9, 7.5F, 0.5F};
constexpr Search q4_1{4, 0.4F, 0.8F};
constexpr Search q5_1{4, 0.6F, 0.6F};
constexpr Search iq4_nl{14, 30, 22, 10};
constexpr Search mxfp4{};
constexpr Search q2_k{4, 0.15F, 1.05F, 0, 0, 15};
constexpr Search q3_k{10, 0.9F, 1.2F, 4, -32, 31};
constexpr Search q4_k{4, 0.4F, 0.8F, 0, 0, 63};
constexpr Search q5_k{4, 0.6F, 0.6F, 0, 0, 63};
constexpr Search q6_k{10, 3.5F, 0.6F, 0, -128, 127, 5};
constexpr Search iq4_xs{14, 30, 22, 10, -32, 31};
}  // namespace searches

template <IntegerLayout layout, const Search& search>
Grid find_free_grid(const LevelGroups<layout>& groups) {
  const auto overhang = [](int index, int count) {
    return (search.inside + search.outside) * static_cast<float>(index) / static_cast<float>(count - 1) - search.inside;
  };
  BestGrid best;
  if constexpr (layout.minimums) {
    const Floats lowest = layout.factor_bits == 0 ? groups.lowest : lesser(groups.lowest, Floats{});
    for (int pair = 0; pair < search.tries * search.tries; ++pair) {
      const float below = overhang(pair / search.tries, search.tries);
      const float span = Levels<layout>::most + below + overhang(pair % search.tries, search.tries);
      const Floats scale = (groups.highest - lowest) / span;
      const Floats minimum = -lowest - scale * below;
      groups.refit({scale, layout.factor_bits == 0 ? minimum : greater(minimum, Floats{})}, best);
    }
  } else {
    const Floats outermost = groups.highest > -groups.lowest ? groups.highest : groups.lowest;
    for (int index = 0; index < search.tries; ++index)
      groups.refit({outermost / (Levels<layout>::least - overhang(index, search.tries))}, best);
    for (int index = 0; index < search.mirrored_tries; ++index)
      groups.refit({outermost / (Levels<layout>::most + overhang(index, search.mirrored_tries))}, best);
  }
  groups.refit(best, best);
  return best;
}

template <typename Function>
Floats for_each_lane(Floats values, const Function& function) {
  return Floats{function(values[0]), function(values[1]), function(values[2]), function(values[3])};
}

template <IntegerLayout layout>
Grid find_power_of_two(const LevelGroups<layout>& groups) {
  const Floats largest = greater(greater(groups.highest, -groups.lowest), all_lanes(negligible * 256));
  const Floats power = for_each_lane(largest, [](float value) { return std::ldexp(1.0F, std::ilogb(value)); });
  BestGrid best;
  for (const float top_level : {8.0F, 4.0F, 16.0F}) best.offer({power / top_level}, groups.error({power / top_level}));
  return best;
}

template <IntegerLayout layout, const Search& search>
void encode_small_blocks(const TensorType& type, std::span<const float> values, const float* importance,
                         std::byte* stored) {
  constexpr bool has_exponent = layout.scale_kind == ScaleKind::exponent;
  LevelGroups<layout> groups;
  std::array<IntegerBlock, lanes> blocks{};
  for (size_t first = 0; first < values.size(); first += lanes * layout.block_size) {
    const size_t count = std::min(lanes, (values.size() - first) / layout.block_size);
    groups.load(&values[first], importance + first, count);
    Grid grid;
    if constexpr (has_exponent) {
      grid = find_power_of_two(groups);
    } else {
      grid = find_free_grid<layout, search>(groups);
      grid = {for_each_lane(grid.scale, round_to_half), for_each_lane(grid.minimum, round_to_half)};
    }
    groups.write_codes(grid, {blocks[0].codes, blocks[1].codes, blocks[2].codes, blocks[3].codes});
    for (size_t lane = 0; lane < count; ++lane, stored += type.block_bytes) {
      blocks[lane].scales[0] =
          has_exponent ? std::ilogb(grid.scale[lane]) + 127 - layout.exponent : to_half(grid.scale[lane]);
      blocks[lane].minimum_scale = to_half(grid.minimum[lane]);
      type.pack(blocks[lane], stored);
    }
  }
}

template <IntegerLayout layout, const Search& search>
class SuperBlock {
 public:
  SuperBlock(const float* values, const float* importance) {
    float outermost = 0;
    for (size_t part = 0; part < parts; ++part) {
      groups_[part].load(values + part * part_size, importance + part * part_size, lanes);
      const Grid& grid = factors_[part] = find_free_grid<layout, search>(groups_[part]);
      for (size_t lane = 0; lane < lanes; ++lane) {
        outermost = std::abs(grid.scale[lane]) > std::abs(outermost) ? grid.scale[lane] : outermost;
        minimum_scale_ = std::max(minimum_scale_, grid.minimum[lane]);
      }
    }
    scale_ = round_away(outermost / (layout.minimums ? search.most_factor : search.least_factor));
    minimum_scale_ = round_away(minimum_scale_ / search.most_factor);
    float error = 0;
    for (size_t part = 0; part < parts; ++part) error += choose_factors(part);
    refit_scales(error);
  }

  void write(IntegerBlock& block) const {
    block.scales[0] = to_half(scale_);
    block.minimum_scale = to_half(minimum_scale_);
    for (size_t part = 0; part < parts; ++part) {
      std::array<uint8_t*, lanes> codes{};
      for (size_t lane = 0, group = part * lanes; lane < lanes; ++lane, ++group) {
        codes[lane] = block.codes + group * layout.group_size;
        block.group_scales[group] = static_cast<int8_t>(factors_[part].scale[lane]);
        block.group_minimums[group] = static_cast<uint8_t>(factors_[part].minimum[lane]);
      }
      groups_[part].write_codes(scaled(factors_[part], scale_, minimum_scale_), codes);
    }
  }

 private:
  static constexpr size_t part_size = lanes * layout.group_size;
  static constexpr size_t parts = super_block_size / part_size;

  /// Small halves are far apart, and one that is too small would put the largest group out of reach.
  static float round_away(float scale) {
    return round_to_half(scale == 0 ? 0 : scale + std::copysign(0x1p-25F, scale));
  }

  static Grid scaled(const Grid& factors, float scale, float minimum_scale) {
    return {factors.scale * scale, factors.minimum * minimum_scale};
  }

  /// Turns a part's free grids into factors, and gives its error.
  float choose_factors(size_t part) {
    const Floats scale = quotient_or_zero(factors_[part].scale, all_lanes(scale_));
    const Floats minimum = quotient_or_zero(factors_[part].minimum, all_lanes(minimum_scale_));
    const auto near = [](Floats factors, int step) {
      return nearest_within(factors + static_cast<float>(step), search.least_factor, search.most_factor);
    };
    constexpr int minimum_reach = layout.minimums ? search.reach : 0;
    BestGrid best;
    for (int step = -search.reach; step <= search.reach; ++step) {
      for (int minimum_step = -minimum_reach; minimum_step <= minimum_reach; ++minimum_step) {
        const Grid factors{near(scale, step), near(minimum, minimum_step)};
        best.offer(factors, groups_[part].error(scaled(factors, scale_, minimum_scale_)));
      }
    }
    factors_[part] = best;
    return sum_of(best.error);
  }

  /// By least squares, with the factors and the levels as they are.
  void refit_scales(float error) {
    double steps_squared = 0, steps_by_shifts = 0, shifts_squared = 0, rests_by_steps = 0, rests_by_shifts = 0;
    for (size_t part = 0; part < parts; ++part) {
      const auto& [factor, minimum_factor] = factors_[part];
      const GridSums sums = groups_[part].measure(scaled(factors_[part], scale_, minimum_scale_));
      steps_squared += sum_of(factor * factor * sums.levels_squared);
      rests_by_steps += sum_of(factor * sums.rests_by_levels);
      if (!layout.minimums) continue;
      steps_by_shifts += sum_of(factor * minimum_factor * sums.levels);
      shifts_squared += sum_of(minimum_factor * minimum_factor * groups_[part].total);
      rests_by_shifts += sum_of(minimum_factor * sums.rests);
    }
    if (shifts_squared == 0) shifts_squared = 1;
    const double determinant = steps_squared * shifts_squared - steps_by_shifts * steps_by_shifts;
    if (determinant <= 1e-6 * steps_squared * shifts_squared) return;
    const double stretch = (rests_by_steps * shifts_squared - rests_by_shifts * steps_by_shifts) / determinant;
    const double shift = (rests_by_shifts * steps_squared - rests_by_steps * steps_by_shifts) / determinant;
    const float scale = round_to_half(static_cast<float>(scale_ + stretch));
    const float minimum_scale = round_to_half(static_cast<float>(minimum_scale_ - shift));
    for (size_t part = 0; part < parts; ++part)
      error -= sum_of(groups_[part].error(scaled(factors_[part], scale, minimum_scale)));
    if (error <= 0) return;
    scale_ = scale;
    minimum_scale_ = minimum_scale;
  }

  std::array<LevelGroups<layout>, parts> groups_;
  std::array<Grid, parts> factors_;
  float scale_ = 0;
  float minimum_scale_ = 0;
};

template <IntegerLayout layout, const Search& search>
void encode_super_blocks(const TensorType& type, std::span<const float> values, const float* importance,
                         std::byte* stored) {
  IntegerBlock block{};
  for (size_t first = 0; first < values.size(); first += super_block_size, stored += type.block_bytes) {
    SuperBlock<layout, search>(&values[first], importance + first).write(block);
    type.pack(block, stored);
  }
}

struct Encoder {
  const TensorType* type;
  decltype(&encode_levels) encode;
};

constexpr auto encoders = std::to_array<Encoder>({
    {&types::q4_0, encode_small_blocks<layouts::q4_0, searches::q4_0>},
    {&types::q5_0, encode_small_blocks<layouts::q5_0, searches::q5_0>},
    {&types::q8_0, encode_small_blocks<layouts::q8_0, searches::q8_0>},
    {&types::q4_1, encode_small_blocks<layouts::q4_1, searches::q4_1>},
    {&types::q5_1, encode_small_blocks<layouts::q5_1, searches::q5_1>},
    {&types::iq4_nl, encode_small_blocks<layouts::iq4_nl, searches::iq4_nl>},
    {&types::mxfp4, encode_small_blocks<layouts::mxfp4, searches::mxfp4>},
    {&types::q2_k, encode_super_blocks<layouts::q2_k, searches::q2_k>},
    {&types::q3_k, encode_super_blocks<layouts::q3_k, searches::q3_k>},
    {&types::q4_k, encode_super_blocks<layouts::q4_k, searches::q4_k>},
    {&types::q5_k, encode_super_blocks<layouts::q5_k, searches::q5_k>},
    {&types::q6_k, encode_super_blocks<layouts::q6_k, searches::q6_k>},
    {&types::iq4_xs, encode_super_blocks<layouts::iq4_xs, searches::iq4_xs>},
});

}  // namespace

void encode_levels(const TensorType& type, std::span<const float> values, const float* importance, std::byte* stored) {
  std::ranges::find(encoders, &type, &Encoder::type)->encode(type, values, importance, stored);
}

}  // namespace puna
