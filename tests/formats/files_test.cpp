#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/files.h"
#include "formats/gguf.h"
#include "formats/gguf_layout.h"
#include "formats/json_settings.h"
#include "formats/safetensors.h"
#include "formats/shard_name.h"
#include "random_tensors.h"
#include "support/support.h"

namespace puna {
namespace {

using testing::bytes_of;
using testing::fails_with;
using testing::Random;
using testing::TemporaryFolder;

using Opener = Checkpoint (*)(const std::filesystem::path&);

template <typename T>
T random_scalar(Random& random) {
  if constexpr (std::is_same_v<T, std::string>) {
    std::string text(random.below(20), '\0');
    for (char& letter : text) letter = static_cast<char>(random.below(256));
    return text;
  } else {
    return static_cast<T>(random.engine() >> random.below(64));
  }
}

template <size_t... kinds>
void add_every_kind(Metadata& metadata, Random& random, std::index_sequence<kinds...> /*unused*/) {
  const auto add = [&]<typename T>(const T& scalar) {
    metadata.set("one." + random_scalar<std::string>(random), scalar);
    std::vector<T> items;
    for (size_t count = random.below(4); count > 0; --count) items.push_back(random_scalar<T>(random));
    metadata.set("many." + random_scalar<std::string>(random), items);
  };
  (add(random_scalar<std::variant_alternative_t<kinds, MetadataValue>>(random)), ...);
}

Checkpoint random_checkpoint(Random& random) {
  Checkpoint checkpoint;
  add_every_kind(checkpoint.metadata, random, std::make_index_sequence<gguf::scalar_count>());
  checkpoint.metadata.set("general.alignment", uint32_t{1} << random.below(8));
  for (size_t count = 1 + random.below(4); count > 0; --count) {
    const TensorType& type = *tensor_types()[random.below(tensor_types().size())];
    Shape shape(1 + random.below(4), 1 + random.below(2));
    shape.back() *= type.block_size;
    Tensor tensor = random.tensor(type, shape);
    tensor.name = "weight." + random_scalar<std::string>(random);
    checkpoint.tensors[tensor.name] = tensor;
  }
  return checkpoint;
}

std::string written_bytes(const Checkpoint& checkpoint) {
  const TemporaryFolder folder;
  write_gguf(checkpoint, folder.path() / "model.gguf");
  return read_text_file(folder.path() / "model.gguf", SIZE_MAX);
}

std::string safetensors_bytes() {
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"a":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]},)"
      R"("b":{"dtype":"BF16","shape":[4],"data_offsets":[24,32]}})";
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string(32, 'x');
}

/// Whether the file opens. If so, all of it can be read, and if not, the message is one line that names it.
bool opens(const TemporaryFolder& folder, std::string_view contents, Opener open) {
  std::filesystem::remove(folder.path() / "model");  // overwriting would wait for the disk
  const std::filesystem::path path = folder.write("model", contents);
  try {
    size_t total = 0;
    for (const auto& [name, tensor] : open(path).tensors) total += bytes_of(tensor).size();
    EXPECT_LE(total, contents.size());
    return true;
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with(path.string())) << error.what();
    EXPECT_EQ(std::strpbrk(error.what(), "\n\r\x1b"), nullptr) << error.what();
    return false;
  }
}

TEST(Gguf, ReadsWhatItWrote) {
  const TemporaryFolder folder;
  for (uint64_t seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Checkpoint written = random_checkpoint(random);
    const Checkpoint read = open_gguf(folder.write("model.gguf", written_bytes(written)));
    ASSERT_TRUE(read.metadata.entries() == written.metadata.entries());
    ASSERT_EQ(read.tensors.size(), written.tensors.size());
    for (const auto& [name, tensor] : written.tensors) {
      const Tensor& found = read.tensors.at(name);
      ASSERT_TRUE(found.type == tensor.type && found.shape == tensor.shape && bytes_of(found) == bytes_of(tensor));
    }
  }
}

TEST(Gguf, WritesNothingThatLlamaCppCannotRead) {
  const TemporaryFolder folder;
  const auto write = [&](const std::string& name, const Shape& shape) {
    write_gguf({.tensors = {{name, Random(0).tensor(types::f32, shape)}}}, folder.path() / "model.gguf");
  };
  EXPECT_TRUE(fails_with([&] { write(std::string(64, 'a'), {1}); }, "allows 1 to 63"));
  EXPECT_TRUE(fails_with([&] { write("a", {1, 1, 1, 1, 1}); }, "5 dimensions"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

class DamagedFile : public ::testing::TestWithParam<Opener> {
 protected:
  static std::string sound_file(Random& random) {
    if (GetParam() != open_gguf) return safetensors_bytes();
    Checkpoint checkpoint = random_checkpoint(random);
    checkpoint.metadata.set("general.alignment", uint32_t{1});  // so that the file does not end in padding
    return written_bytes(checkpoint);
  }

  TemporaryFolder folder_;
};

TEST_P(DamagedFile, IsRefusedWhereverItIsCutOff) {
  Random random(1);
  const std::string whole = sound_file(random);
  ASSERT_TRUE(opens(folder_, whole, GetParam()));
  for (size_t size = 0; size < whole.size(); ++size) {
    ASSERT_FALSE(opens(folder_, whole.substr(0, size), GetParam())) << size;
  }
}

TEST_P(DamagedFile, OpensOrIsRefusedAfterAnyMutation) {
  constexpr size_t rounds = 1500;
  Random random(2);
  const std::string whole = sound_file(random);
  size_t opened = 0;
  for (size_t round = 0; round < rounds; ++round) {
    std::string changed = whole;
    const std::string bytes(1 + random.below(2) * random.below(8), static_cast<char>(random.below(256)));
    changed.replace(random.below(whole.size()), random.below(4) > 0 ? bytes.size() : 0, bytes);
    opened += opens(folder_, changed, GetParam()) ? 1 : 0;
  }
  EXPECT_GT(opened, 0);
  EXPECT_LT(opened, rounds);
}

INSTANTIATE_TEST_SUITE_P(Formats, DamagedFile, ::testing::Values(open_gguf, open_safetensors_file));

TEST(JsonSettings, FlattensWhatPythonWrites) {
  const Metadata settings = parse_json_settings(
      R"({"a": {"b": 1, "c": null}, "mixed": [1, 2.5], "none": [], "steps": [{"name": "NaN \" Infinity"}],
          "limit": [0.0, Infinity], "low": {"__float__": "-Infinity"}, "huge": 1000000000000000019884624838656})",
      "config.json");
  EXPECT_EQ(settings.get<int64_t>("a.b"), 1);
  EXPECT_FALSE(settings.contains("a.c"));
  EXPECT_EQ(settings.get<std::vector<double>>("mixed"), (std::vector{1.0, 2.5}));
  EXPECT_TRUE(settings.get<std::vector<int64_t>>("none").empty());
  EXPECT_EQ(settings.get<std::string>("steps.0.name"), "NaN \" Infinity");
  EXPECT_EQ(settings.get<std::vector<double>>("limit"), (std::vector{0.0, HUGE_VAL}));
  EXPECT_EQ(settings.get<double>("low"), -HUGE_VAL);
  EXPECT_EQ(settings.get<double>("huge"), 1e30);
}

TEST(JsonSettings, RefusesWhatIsNoSmallObject) {
  for (const std::string& text : {std::string(), std::string("[]"), std::string(R"({"a": "\)"),
                                  R"({"a":)" + std::string(100, '[') + std::string(100, ']') + "}"}) {
    EXPECT_TRUE(fails_with([&] { parse_json_settings(text, "config.json"); }, "config.json should hold a JSON object"));
  }
}

TEST(Metadata, NamesASettingOfTheWrongKind) {
  Metadata settings;
  settings.set("width", 1.5F);
  settings.set("large", UINT64_MAX);
  EXPECT_EQ(settings.get<double>("width"), 1.5);
  EXPECT_EQ(settings.get<int64_t>("depth", 3), 3);
  EXPECT_TRUE(fails_with([&] { settings.get<int64_t>("width"); }, "width should be an integer, but is 1.5"));
  EXPECT_TRUE(fails_with([&] { settings.get<int64_t>("large"); }, "large should be an integer"));
  EXPECT_TRUE(fails_with([&] { settings.find_strings("width"); }, "an array of strings"));
  EXPECT_TRUE(fails_with([&] { settings.get<bool>("depth"); }, "depth is missing"));
}

TEST(ShardName, KeepsTheLetterCase) {
  EXPECT_EQ(parse_shard_name("a b/M-00002-OF-00012.GGUF").value_or(ShardName{}).sibling(11),
            "a b/M-00011-OF-00012.GGUF");
  EXPECT_FALSE(parse_shard_name("model-1-of-2.gguf"));
}

}  // namespace
}  // namespace puna
