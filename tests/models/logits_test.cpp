#include "backends/devices.h"
#include "formats/gguf.h"
#include "formats/json_settings.h"
#include "models/fixture_logits.h"
#include "tools/convert.h"

namespace puna::testing {
namespace {

/// The logits have a deviation of 1 to 2. The CPU keeps keys and values in F16, which moves them by some thousandths.
constexpr float reference_tolerance = 1e-4F;
constexpr float cpu_tolerance = 0.01F;

class Fixture : public ::testing::TestWithParam<std::string> {
 protected:
  static void expect_match(const Checkpoint& checkpoint, const std::unique_ptr<Device>& device, float tolerance) {
    EXPECT_LE(fixture_error(GetParam(), checkpoint, *device), tolerance) << device->name();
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

INSTANTIATE_TEST_SUITE_P(Each, Fixture, ::testing::ValuesIn(fixture_names()), name_of_model);

}  // namespace
}  // namespace puna::testing
