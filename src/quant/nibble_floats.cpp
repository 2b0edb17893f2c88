// MXFP4 and NVFP4: floats of four bits, with scales of one byte.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "quant/stored_block.h"

namespace puna {
namespace {

struct StoredMX {
  uint8_t exponent;
  std::array<uint8_t, 16> nibbles;

  void unpack(IntegerBlock& block) const {
    block.scales[0] = exponent;
    unpack_runs<4, 16>(nibbles, block.codes);
  }
  void set_scales(float scale, float /*minimum*/) {
    exponent = static_cast<uint8_t>(to_brain_float(std::abs(scale) * std::numbers::sqrt2_v<float>) >> 7);
  }
  void pack(const IntegerBlock& block) {
    exponent = static_cast<uint8_t>(block.scales[0]);
    pack_runs<4, 16>(block.codes, nibbles);
  }
};

struct StoredNV {
  std::array<uint8_t, 4> group_scales;
  std::array<uint8_t, 32> nibbles;

  void unpack(IntegerBlock& block) const {
    // The sign is unused, and the format's NaN counts as 0.
    for (size_t group = 0; group < 4; ++group)
      block.scales[group] = group_scales[group] == 0x7f ? 0 : group_scales[group] & 0x7f;
    unpack_runs<4, 8>(nibbles, block.codes);
  }
  void set_scales(float scale, float /*minimum*/) {
    const int nearest = (to_half(std::abs(scale) / 256) + 64) >> 7;
    for (uint8_t& bits : group_scales) bits = static_cast<uint8_t>(std::clamp(nearest + bits % 3 - 1, 1, 0x7e));
  }
};

}  // namespace

constinit const TensorType types::mxfp4 = quantized_type<StoredMX, 17>(39, "MXFP4", layouts::mxfp4);
constinit const TensorType types::nvfp4 = quantized_type<StoredNV, 36>(40, "NVFP4", layouts::nvfp4);

}  // namespace puna
