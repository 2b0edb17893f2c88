#include <algorithm>
#include <array>
#include <cmath>

#include "backends/devices.h"
#include "base/folders.h"
#include "engine/decoder.h"
#include "formats/gguf.h"
#include "formats/json_settings.h"
#include "models/fixture.h"
#include "models/model.h"
#include "tools/convert.h"

namespace puna::testing {
namespace {

/// The logits have a deviation of 1 to 2. The CPU keeps keys and values in F16, which moves them by some thousandths.
constexpr float reference_tolerance = 1e-4F;
constexpr float cpu_tolerance = 0.01F;
/// The stored logits are those of every fourth entry of the vocabulary.
constexpr size_t stride = 4;
/// Past every fixture's window and the first page, with both still to be crossed again while decoding.
constexpr size_t prefill = 45;

std::vector<std::string> fixture_names() {
  std::vector<std::string> names;
  for (const auto& path : list_folder(fixture_folder(""))) {
    if (std::filesystem::is_directory(path)) names.push_back(path.filename().string());
  }
  return names;
}

class Fixture : public ::testing::TestWithParam<std::string> {
 protected:
  std::vector<float> expected(const std::string& name) const {
    return open_safetensors_file(fixture_folder(GetParam()) / "expected.safetensors").tensors.at(name).to_floats();
  }

  std::vector<float> run(const Checkpoint& checkpoint, Device& device) const {
    std::vector<Token> tokens;
    for (const float token : expected("tokens")) tokens.push_back(static_cast<Token>(token));
    Decoder decoder(record_model(checkpoint, tokens.size()), std::array{&device},
                    {.context = tokens.size(), .batch_tokens = prefill});
    Sequence sequence = decoder.new_sequence();
    std::vector<float> kept;
    for (size_t done = 0; done < tokens.size(); done = sequence.length()) {
      const Chunk chunk{&sequence, std::span(tokens).subspan(done, done == 0 ? prefill : 1), Wanted::all};
      const std::span<const float> logits = decoder.step({&chunk, 1});
      for (size_t index = 0; index < logits.size(); index += stride) kept.push_back(logits[index]);
    }
    return kept;
  }

  void expect_match(const Checkpoint& checkpoint, const std::unique_ptr<Device>& device, float tolerance) const {
    const std::vector<float> wanted = expected("logits");
    const std::vector<float> found = run(checkpoint, *device);
    ASSERT_EQ(found.size(), wanted.size());
    float largest = 0;
    for (size_t index = 0; index < found.size(); ++index) {
      ASSERT_NEAR(found[index], wanted[index], tolerance) << "logit " << index << " on " << device->name();
      largest = std::max(largest, std::abs(found[index] - wanted[index]));
    }
    RecordProperty("largest_error", std::to_string(largest));
  }
};

TEST_P(Fixture, MatchesTransformersOnTheReferenceDevice) {
  expect_match(open_fixture(GetParam()), make_reference_device(), reference_tolerance);
}

TEST_P(Fixture, MatchesTransformersOnEachInstructionSet) {
  for (const std::string& set : cpu_instruction_sets()) {
    expect_match(open_fixture(GetParam()), make_cpu_device({.threads = 1, .instruction_set = set}), cpu_tolerance);
  }
}

TEST_P(Fixture, MatchesTransformersWithTheOldConfig) {
  Checkpoint source = open_safetensors_folder(fixture_folder(GetParam()));
  source.metadata = read_json_settings(fixture_folder(GetParam()) / "config.old.json");
  expect_match(import_model(std::move(source)), make_reference_device(), reference_tolerance);
}

TEST_P(Fixture, MatchesTransformersFromGguf) {
  const TemporaryFolder folder;
  for (const TensorType* type : {&types::f32, &types::f16}) {
    write_gguf(convert_checkpoint(open_fixture(GetParam()), *type), folder.path() / "model.gguf");
    const Checkpoint converted = open_gguf(folder.path() / "model.gguf");
    expect_match(converted, make_reference_device(), reference_tolerance);
    expect_match(converted, make_cpu_device({.threads = 1}), cpu_tolerance);
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Fixture, ::testing::ValuesIn(fixture_names()), [](const auto& each) {
  std::string name = each.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace puna::testing
