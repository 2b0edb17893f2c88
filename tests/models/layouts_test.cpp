// Published files hold the same model in more ways than `puna convert` writes it.
#include "backends/devices.h"
#include "formats/transforms.h"
#include "models/fixture_logits.h"

namespace puna::testing {
namespace {

void expect_match(std::string_view name, const Checkpoint& checkpoint) {
  EXPECT_LE(fixture_error(name, checkpoint, *make_reference_device()), 1e-4F);
}

void put(Checkpoint& checkpoint, const std::string& name, Tensor tensor) {
  tensor.name = name;
  checkpoint.tensors.insert_or_assign(name, std::move(tensor));
}

Tensor take(Checkpoint& checkpoint, const std::string& name) { return checkpoint.tensors.extract(name).mapped(); }

/// Each of the equal runs of the one tensor's values, followed by the other's.
Tensor alternate(const Tensor& first, const Tensor& second, size_t runs, Shape shape) {
  const std::array sources = {first.to_floats(), second.to_floats()};
  std::vector<float> values;
  for (size_t run = 0; run < runs; ++run) {
    for (const std::span<const float> source : sources)
      std::ranges::copy(source.subspan(run * source.size() / runs, source.size() / runs), std::back_inserter(values));
  }
  return make_tensor("", std::move(shape), values);
}

TEST(PublishedLayout, HasGatesAndUpsInOneStack) {
  Checkpoint checkpoint = open_fixture("gemma4-experts");
  const Tensor gate = take(checkpoint, "blk.1.ffn_gate_exps.weight");
  put(checkpoint, "blk.1.ffn_gate_up_exps.weight",
      alternate(gate, take(checkpoint, "blk.1.ffn_up_exps.weight"), 4, {4, 16, 32}));
  expect_match("gemma4-experts", checkpoint);
}

TEST(PublishedLayout, HasLatentMatricesThatAreNotAbsorbed) {
  Checkpoint checkpoint = open_fixture("deepseek2-lite");
  for (const std::string block : {"blk.0.", "blk.1."}) {
    const Tensor keys = transpose_each(take(checkpoint, block + "attn_k_b.weight"));
    put(checkpoint, block + "attn_kv_b.weight",
        alternate(keys, take(checkpoint, block + "attn_v_b.weight"), 4, {88, 24}));
  }
  for (const std::string key : {"deepseek2.attention.key_length", "deepseek2.attention.value_length"}) {
    checkpoint.metadata.set(key, checkpoint.metadata.get<int64_t>(key + "_mla"));
    checkpoint.metadata.erase(key + "_mla");
  }
  expect_match("deepseek2-lite", checkpoint);
}

TEST(PublishedLayout, HasTheDeltaNetsGateApart) {
  Checkpoint checkpoint = open_fixture("qwen3next");
  const Tensor all = take(checkpoint, "blk.0.ssm_in.weight");
  const Tensor keys = alternate(slice_groups(all, 2, 0, 16), slice_groups(all, 2, 16, 16), 1, {64, 32});
  put(checkpoint, "blk.0.attn_qkv.weight", alternate(keys, slice_groups(all, 2, 32, 32), 1, {128, 32}));
  put(checkpoint, "blk.0.attn_gate.weight", slice_groups(all, 2, 64, 32));
  expect_match("qwen3next", checkpoint);
}

TEST(PublishedLayout, HasTensorsThatNoTokenNeeds) {
  Checkpoint checkpoint = open_fixture("glm4moe");
  checkpoint.metadata.set("glm4moe.block_count", 3);
  checkpoint.metadata.set("glm4moe.nextn_predict_layers", 1);
  put(checkpoint, "blk.2.nextn.enorm.weight", checkpoint.tensors.at("output_norm.weight"));
  expect_match("glm4moe", checkpoint);

  checkpoint = open_fixture("gemma4");
  put(checkpoint, "blk.2.attn_k.weight", checkpoint.tensors.at("blk.0.attn_k.weight"));
  expect_match("gemma4", checkpoint);

  checkpoint = open_safetensors_folder(fixture_folder("hy-v4"));
  put(checkpoint, "model.mtp_layers.0.enorm.weight", checkpoint.tensors.at("model.norm.weight"));
  expect_match("hy-v4", import_model(checkpoint));
}

TEST(PublishedLayout, NamesAHeadThatItNeitherHoldsNorCounts) {
  Checkpoint checkpoint = open_fixture("deepseek4");
  checkpoint.metadata.set("deepseek4.nextn_predict_layers", 1);
  expect_match("deepseek4", checkpoint);
}

TEST(PublishedLayout, ListsABoundForEachBlock) {
  Checkpoint checkpoint = open_fixture("deepseek4");
  checkpoint.metadata.set("deepseek4.swiglu_clamp_exp", std::vector(3, silu_bound));
  expect_match("deepseek4", checkpoint);
}

TEST(PublishedLayout, HasRwkvsSharesApartAndItsResidualHalved) {
  Checkpoint checkpoint = open_fixture("rwkv6");
  const Tensor all = take(checkpoint, "blk.0.time_mix_lerp_fused.weight");
  for (size_t index = 0; index < 5; ++index)
    put(checkpoint, fmt::format("blk.0.time_mix_lerp_{}.weight", "wkvrg"[index]), slice_rows(all, index, 1));
  expect_match("rwkv6", checkpoint);

  // Halving changes nothing but the weight of the norms' epsilon.
  checkpoint = open_fixture("rwkv7");
  checkpoint.metadata.set("rwkv7.rescale_every_n_layers", 1);
  for (const std::string name : {"blk.1.time_mix_output.weight", "blk.1.channel_mix_value.weight"})
    put(checkpoint, name, map_values(checkpoint.tensors.at(name), [](float x) { return x / 2; }));
  EXPECT_LE(fixture_error("rwkv7", checkpoint, *make_reference_device()), 1e-3F);
}

TEST(PublishedLayout, StatesYarnsMagnitudeAsAStrength) {
  Checkpoint checkpoint = open_fixture("mistral3");
  checkpoint.metadata.erase("mistral3.rope.scaling.attn_factor");
  checkpoint.metadata.set("mistral3.rope.scaling.yarn_log_multiplier", 1.0F);
  expect_match("mistral3", checkpoint);
}

TEST(PublishedLayout, WrapsTheTextModelWithOthers) {
  for (const auto& [name, type, other] : {std::array{"qwen35", "qwen3_5", "model.visual.blocks.0.norm1.weight"},
                                          std::array{"qwen35moe", "qwen3_5_moe", "mtp.fc.weight"},
                                          std::array{"gemma4", "gemma4", "model.audio_tower.output_proj.weight"},
                                          std::array{"mistral3", "mistral3", "vision_tower.ln_pre.weight"}}) {
    const Checkpoint bare = open_safetensors_folder(fixture_folder(name));
    Checkpoint wrapped;
    wrapped.metadata.set("model_type", std::string(type));
    for (const auto& [key, value] : bare.metadata.entries()) wrapped.metadata.set("text_config." + key, value);
    for (const auto& [key, tensor] : bare.tensors)
      put(wrapped, key.starts_with("model.") ? "model.language_" + key : key, tensor);
    put(wrapped, other, bare.tensors.begin()->second);
    expect_match(name, import_model(wrapped));
  }
}

TEST(PublishedLayout, HasLongRopeFactorsForShortContextsToo) {
  const auto last_frequency = [](size_t context) {
    return std::get<RopeAngles>(record_model(open_fixture("phi"), context).ops.front()).frequencies.back();
  };
  EXPECT_FLOAT_EQ(last_frequency(64) / last_frequency(65), 6 / 1.2F);
}

}  // namespace
}  // namespace puna::testing
