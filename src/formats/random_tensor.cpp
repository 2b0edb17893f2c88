#include "formats/random_tensor.h"

#include <cmath>
#include <cstring>
#include <numeric>

namespace puna {
namespace {

/// SplitMix64, which can start anywhere at no cost.
class RandomBits {
 public:
  explicit RandomBits(uint64_t seed) : state_(seed) { state_ = next(); }

  uint64_t next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
  }
  /// From -1 to 1.
  float uniform() { return static_cast<float>(static_cast<int32_t>(next())) * 0x1p-31F; }

 private:
  uint64_t state_;
};

class RandomData final : public TensorData {
 public:
  RandomData(uint64_t seed, const TensorType& type, size_t columns)
      : seed_(seed), type_(type), columns_(columns), scale_(1 / std::sqrt(static_cast<float>(columns))) {
    if (type.is_float()) {
      scale_ *= std::sqrt(3.0F);
    } else {
      scale_ /= deviation_at_unit_scale();
    }
  }

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& scratch) const override {
    scratch.resize(size);
    const size_t row_bytes = type_.bytes(columns_);
    std::vector<float> values(type_.is_float() ? columns_ : 0);
    for (size_t first = 0; first < size; first += row_bytes) {
      RandomBits random(seed_ + (offset + first) / row_bytes);
      if (type_.is_float()) {
        for (float& value : values) value = scale_ * random.uniform();
        type_.from_floats(values.data(), &scratch[first], columns_);
      } else {
        fill_blocks(random, scale_, std::span(scratch).subspan(first, row_bytes));
      }
    }
    return scratch;
  }

 private:
  void fill_blocks(RandomBits& random, float scale, std::span<std::byte> blocks) const {
    for (size_t first = 0; first < blocks.size(); first += sizeof(uint64_t)) {
      const uint64_t bits = random.next();
      std::memcpy(&blocks[first], &bits, std::min(sizeof(bits), blocks.size() - first));
    }
    for (size_t first = 0; first < blocks.size(); first += type_.block_bytes) {
      const float spread = random.uniform();
      const float own = scale * std::copysign(0.7F + 0.6F * std::abs(spread), spread);
      // A minimum of half the codes' range centres them.
      type_.set_scales(&blocks[first], own, own * static_cast<float>((1 << type_.layout.bits) - 1) / 2);
    }
  }

  float deviation_at_unit_scale() const {
    std::vector<float> values(4096);
    std::vector<std::byte> blocks(type_.bytes(values.size()));
    RandomBits random(0);
    fill_blocks(random, 1, blocks);
    type_.decode(blocks.data(), values);
    const float squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0F);
    return std::sqrt(squares / static_cast<float>(values.size()));
  }

  uint64_t seed_;
  const TensorType& type_;
  size_t columns_;
  float scale_;
};

}  // namespace

Tensor random_tensor(std::string name, const TensorType& type, Shape shape) {
  uint64_t seed = 0;
  for (const char letter : name) seed = RandomBits(seed + static_cast<uint8_t>(letter)).next();
  auto data = std::make_shared<RandomData>(seed, type, shape.back());
  return {std::move(name), &type, std::move(shape), std::move(data)};
}

}  // namespace puna
