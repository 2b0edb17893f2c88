// TQ1_0 and TQ2_0: 256 weights of -1, 0 or 1 times one scale.
#include "quant/stored_block.h"

namespace puna {
namespace {

/// A byte is a fraction of 256 whose digits in base 3 belong to consecutive runs of codes.
template <size_t run>
uint8_t* unpack_trits(std::array<uint8_t, run> fractions, size_t digits, uint8_t* codes) {
  for (size_t digit = 0; digit < digits; ++digit, codes += run) {
    for (size_t index = 0; index < run; ++index) {
      codes[index] = static_cast<uint8_t>(fractions[index] * 3 >> 8);
      fractions[index] *= 3;
    }
  }
  return codes;
}

struct StoredTrits {
  std::array<uint8_t, 32> first;
  std::array<uint8_t, 16> second;
  std::array<uint8_t, 4> last;
  Half scale;

  void unpack(IntegerBlock& block) const {
    unpack_trits(last, 4, unpack_trits(second, 5, unpack_trits(first, 5, block.codes)));
  }
};

struct StoredPairs {
  std::array<uint8_t, 64> pairs;
  Half scale;

  void unpack(IntegerBlock& block) const { unpack_runs<2, 32>(pairs, block.codes); }
};

}  // namespace

constinit const TensorType types::tq1_0 = quantized_type<StoredTrits, 54>(34, "TQ1_0", layouts::tq1_0);
constinit const TensorType types::tq2_0 = quantized_type<StoredPairs, 66>(35, "TQ2_0", layouts::tq2_0);

}  // namespace puna
