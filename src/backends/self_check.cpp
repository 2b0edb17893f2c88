#include "backends/self_check.h"

#include <array>
#include <cmath>

#include "backends/devices.h"
#include "base/error.h"
#include "formats/random_tensor.h"
#include "program/executor.h"
#include "program/recorder.h"

namespace puna {
namespace {

constexpr size_t width = 256;
constexpr size_t head_size = 32;
/// The first takes the path for prompts, and the last is replayed.
constexpr std::array<size_t, 4> step_tokens = {9, 1, 1, 1};
/// The outputs are near 1. Rounding moves them by a hundredth or less, and a fault by tenths.
constexpr float tolerance = 0.03F;

Program record_layer() {
  const auto weight = [](const TensorType& type, size_t rows, size_t columns) {
    return std::make_shared<const Tensor>(random_tensor(std::string(type.name), type, {rows, columns}));
  };
  Recorder recorder(page_tokens);
  const Value embedded = recorder.add(Embed{.ids = recorder.tokens(), .table = weight(types::f16, 16, width)});
  const Value normed = recorder.add(
      Norm{.input = embedded,
           .weight = std::make_shared<const Tensor>(make_tensor("norm", {width}, std::vector<float>(width, 1)))});
  const std::vector<Value> parts = recorder.add(Linear{normed,
                                                       {{.weight = weight(types::q4_k, head_size, width)},
                                                        {.weight = weight(types::q8_0, head_size, width)},
                                                        {.weight = weight(types::q6_k, head_size, width)}}});
  const Stream stream = recorder.stream({.key_heads = 1, .key_size = head_size, .value_size = head_size});
  const Value queries =
      recorder.add(StoreKeys{.queries = parts[0], .keys = parts[1], .values = parts[2], .stream = stream});
  recorder.output("output", recorder.add(Attention{.queries = queries, .scale = 0.2F, .stream = stream}));
  return std::move(recorder).finish();
}

std::vector<float> play(const Program& program, Device& device) {
  Executor executor(Plan(program, std::array{&device}, {step_tokens[0], 0, 1}), std::array{size_t{1}});
  std::vector<float> outputs;
  int32_t index = 0;
  for (const size_t count : step_tokens) {
    for (size_t row = 0; row < count; ++row, ++index) {
      executor.write(program.inputs.at("tokens"), std::as_bytes(std::span(&index, 1)), row);
      const Place place{.index = index, .key_end = index + 1};
      executor.write(program.inputs.at("places"), std::as_bytes(std::span(&place, 1)), row);
    }
    executor.run({count, 0, 1});
    const std::span<const float> values = executor.read(program.outputs.at("output"));
    outputs.insert(outputs.end(), values.begin(), values.end());
  }
  return outputs;
}

}  // namespace

void check_against_reference(Device& device) {
  const Program program = record_layer();
  const std::vector<float> found = play(program, device);
  const std::vector<float> expected = play(program, *make_reference_device());
  for (size_t index = 0; index < expected.size(); ++index) {
    if (!(std::abs(found[index] - expected[index]) <= tolerance)) {
      fail("it failed its self-check, with {:.3f} where {:.3f} is right", found[index], expected[index]);
    }
  }
}

}  // namespace puna
