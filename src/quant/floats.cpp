// F32, F16 and BF16. Stored values need not be aligned: safetensors does not promise it.
#include <cstring>

#include "quant/tensor_type.h"

namespace puna {
namespace {

void copy_from(const std::byte* stored, float* values, size_t count) { std::memcpy(values, stored, count * 4); }

void copy_to(const float* values, std::byte* stored, size_t count) { std::memcpy(stored, values, count * 4); }

template <float (*convert)(uint16_t)>
void widen(const std::byte* stored, float* values, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    uint16_t bits = 0;
    std::memcpy(&bits, stored + 2 * index, 2);
    values[index] = convert(bits);
  }
}

template <uint16_t (*convert)(float)>
void narrow(const float* values, std::byte* stored, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    const uint16_t bits = convert(values[index]);
    std::memcpy(stored + 2 * index, &bits, 2);
  }
}

}  // namespace

constinit const TensorType types::f32{0, "F32", 1, 4, copy_from, copy_to};
constinit const TensorType types::f16{1, "F16", 1, 2, widen<from_half>, narrow<to_half>};
constinit const TensorType types::bf16{30, "BF16", 1, 2, widen<from_brain_float>, narrow<to_brain_float>};

}  // namespace puna
