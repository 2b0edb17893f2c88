#include <algorithm>
#include <cmath>

#include "formats/transforms.h"
#include "models/fixture.h"
#include "models/model.h"

namespace puna::testing {
namespace {

template <typename Kind>
std::vector<Kind> ops_of(const Checkpoint& checkpoint, size_t context = 64) {
  std::vector<Kind> found;
  for (const Op& op : record_model(checkpoint, context).ops) {
    if (const auto* kind = std::get_if<Kind>(&op)) found.push_back(*kind);
  }
  return found;
}

TEST(RecordedModel, UsesTheFusedOps) {
  std::string names;
  for (const Op& op : record_model(open_fixture("qwen3"), 64).ops) names.append(op_name(op)).append(", ");
  EXPECT_EQ(names,
            "rope angles, embed, "
            "norm, linear, store keys, attention, linear, norm, gated linear, linear, "
            "norm, linear, store keys, attention, select rows, select rows, linear, norm, gated linear, linear, "
            "norm, linear, ");
}

TEST(RecordedModel, WorksOnlyOnWantedRowsOnceTokensAreMixed) {
  for (const char* name : {"llama", "gpt2", "gemma3", "qwen3moe", "mamba2", "qwen35", "gemma4", "lfm2", "deepseek2",
                           "hy-v4", "rwkv6", "t5"}) {
    const Program program = record_model(open_fixture(name), 64);
    for (auto op = program.ops.rbegin(); operands(*op).streams.empty(); ++op) {
      for (const Value& value : operands(*op).writes) EXPECT_EQ(value.rows, Rows::outputs) << name << op_name(*op);
    }
  }
}

TEST(RecordedModel, SharesTiedWeights) {
  const Program program = record_model(open_fixture("qwen3"), 64);
  EXPECT_EQ(std::get<Embed>(program.ops[1]).table, std::get<Linear>(program.ops.back()).projections[0].weight);
}

TEST(RecordedModel, DropsASavedHeadOnlyIfItIsACopy) {
  Checkpoint source = open_safetensors_folder(fixture_folder("qwen3"));
  const Tensor table = source.tensors.at("model.embed_tokens.weight");
  source.tensors["lm_head.weight"] = table;
  EXPECT_FALSE(import_model(source).tensors.contains("output.weight"));
  source.tensors["lm_head.weight"] =
      select_rows(table, table.rows(), [](size_t row) { return std::min<size_t>(row, 270); });
  EXPECT_TRUE(import_model(source).tensors.contains("output.weight"));
}

TEST(RecordedModel, HasNoWindowThatTheContextFitsIn) {
  const Checkpoint checkpoint = open_fixture("mistral");
  EXPECT_EQ(record_model(checkpoint, 25).groups.at(0).window(), 24);
  EXPECT_EQ(record_model(checkpoint, 24).groups.at(0).window(), 0);
}

/// Published Gemma 3 files state none of these.
TEST(RecordedModel, KnowsGemmasUnstatedSettings) {
  Checkpoint checkpoint = open_fixture("gemma3");
  for (const char* key : {"attention.scale", "attention.sliding_window_pattern", "rope.freq_base_swa"}) {
    checkpoint.metadata.erase(std::string("gemma3.") + key);
  }
  std::vector<size_t> windows;
  for (const Attention& op : ops_of<Attention>(checkpoint)) windows.push_back(op.stream.shape.window);
  EXPECT_EQ(windows, (std::vector<size_t>{20, 20, 20, 20, 20, 0}));
  EXPECT_FLOAT_EQ(ops_of<RopeAngles>(checkpoint).at(1).frequencies.at(4), 0.01F);
  EXPECT_FLOAT_EQ(ops_of<Attention>(checkpoint).at(0).scale, 0.25F);

  const auto first_block = checkpoint.tensors;
  for (size_t block = 6; block < 62; ++block) {
    for (auto [name, tensor] : first_block) {
      if (!name.starts_with("blk.0.")) continue;
      tensor.name.replace(4, 1, std::to_string(block));
      checkpoint.tensors[tensor.name] = tensor;
    }
  }
  checkpoint.metadata.set("gemma3.block_count", 62);
  EXPECT_FLOAT_EQ(ops_of<Attention>(checkpoint).at(0).scale, 1 / std::sqrt(32.0F / 4));
}

TEST(RecordedModel, TakesTensorsWithoutTheirOuterOnes) {
  Checkpoint checkpoint = open_fixture("llama");
  Tensor& norm = checkpoint.tensors.at("output_norm.weight");
  norm = reshape(norm, {1, 32});
  EXPECT_EQ(ops_of<Norm>(checkpoint).back().weight->shape, Shape{32});
}

}  // namespace
}  // namespace puna::testing
