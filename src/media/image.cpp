#include "media/image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace puna {
namespace {

/// Leaves room in 32 bits for a byte, a sign, and weights that sum to more than 1.
constexpr int fraction_bits = 22;
constexpr int32_t one_half = 1 << (fraction_bits - 1);

double reach_of(Filter filter) { return filter == Filter::bilinear ? 1 : filter == Filter::bicubic ? 2 : 3; }

double weight_at(Filter filter, double distance) {
  if (distance >= reach_of(filter)) return 0;
  if (filter == Filter::bilinear) return 1 - distance;
  if (filter == Filter::bicubic) {
    return distance < 1 ? (1.5 * distance - 2.5) * distance * distance + 1
                        : ((2.5 - 0.5 * distance) * distance - 4) * distance + 2;
  }
  const double angle = std::numbers::pi * distance;
  return distance == 0 ? 1 : 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle);
}

/// The neighbouring samples that make one new sample.
struct Taps {
  size_t first = 0;
  std::vector<int32_t> weights;
};

/// Shrinking widens the filter, so that no sample is passed over.
std::vector<Taps> find_taps(size_t from, size_t to, Filter filter) {
  const double step = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(step, 1.0);
  const auto nearest = [&](double place) { return std::min(static_cast<size_t>(std::max(place + 0.5, 0.0)), from); };
  std::vector<Taps> all(to);
  for (size_t index = 0; index < to; ++index) {
    const double centre = (static_cast<double>(index) + 0.5) * step;
    all[index].first = nearest(centre - reach_of(filter) * widening);
    std::vector<double> weights;
    for (size_t sample = all[index].first; sample < nearest(centre + reach_of(filter) * widening); ++sample)
      weights.push_back(weight_at(filter, std::abs(static_cast<double>(sample) + 0.5 - centre) / widening));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights)
      all[index].weights.push_back(static_cast<int32_t>(std::lround(std::ldexp(weight / total, fraction_bits))));
  }
  return all;
}

uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::clamp((sum + one_half) >> fraction_bits, 0, 255)); }

Image blank(Extent size) { return {size, std::vector<uint8_t>(size.area() * image_channels)}; }

Image with_width(const Image& image, size_t width, Filter filter) {
  const std::vector<Taps> columns = find_taps(image.size.width, width, filter);
  Image result = blank({width, image.size.height});
  uint8_t* next = result.pixels.data();
  for (size_t y = 0; y < image.size.height; ++y) {
    for (const Taps& taps : columns) {
      std::array<int32_t, image_channels> sums{};
      const uint8_t* sample = image.at(taps.first, y);
      for (const int32_t weight : taps.weights) {
        for (int32_t& sum : sums) sum += weight * *sample++;
      }
      next = std::ranges::transform(sums, next, to_byte).out;
    }
  }
  return result;
}

Image with_height(const Image& image, size_t height, Filter filter) {
  Image result = blank({image.size.width, height});
  uint8_t* next = result.pixels.data();
  std::vector<int32_t> sums(image.size.width * image_channels);
  for (const Taps& taps : find_taps(image.size.height, height, filter)) {
    std::ranges::fill(sums, 0);
    const uint8_t* sample = image.at(0, taps.first);
    for (const int32_t weight : taps.weights) {
      for (int32_t& sum : sums) sum += weight * *sample++;
    }
    next = std::ranges::transform(sums, next, to_byte).out;
  }
  return result;
}

}  // namespace

Image resize(const Image& image, Extent size, Filter filter) {
  if (size.width == image.size.width) return with_height(image, size.height, filter);
  return with_height(with_width(image, size.width, filter), size.height, filter);
}

Image crop(const Image& image, size_t left, size_t top, Extent size) {
  Image result = blank(size);
  uint8_t* next = result.pixels.data();
  for (size_t y = top; y < top + size.height; ++y)
    next = std::copy_n(image.at(left, y), size.width * image_channels, next);
  return result;
}

}  // namespace puna
