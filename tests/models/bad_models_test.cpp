#include <cmath>
#include <limits>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/json_settings.h"
#include "formats/transforms.h"
#include "models/fixture.h"
#include "models/model.h"
#include "tools/convert.h"

namespace puna::testing {
namespace {

constexpr size_t context = 96;
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

::testing::AssertionResult is_refused(const Checkpoint& checkpoint, std::string_view message) {
  return fails_with([&] { record_model(checkpoint, context); }, message);
}

::testing::AssertionResult import_is_refused(const Checkpoint& source, std::string_view message) {
  return fails_with([&] { record_model(import_model(source), context, {}, true); }, message);
}

Checkpoint open_source(std::string_view name) { return open_safetensors_folder(fixture_folder(name)); }

void put(Checkpoint& checkpoint, const std::string& name, Tensor tensor) {
  tensor.name = name;
  checkpoint.tensors.insert_or_assign(name, std::move(tensor));
}

TEST(BadModel, NamesTheGgufSetting) {
  struct Case {
    const char* fixture;
    const char* key;
    MetadataValue value;
    const char* message;
  };
  const std::vector<Case> cases = {
      {"llama", "general.architecture", std::string("clip"), "is not supported; it should be one of bert, "},
      {"llama", "llama.attention.head_count", 0, "llama.attention.head_count should be from 1"},
      {"llama", "llama.attention.head_count", std::string("4"), "should be an integer"},
      {"llama", "llama.attention.head_count_kv", 3, "should divide the 4 heads, but is 3"},
      {"llama", "llama.attention.head_count", 8,
       "blk.0.attn_q.weight should have the shape [128, 32], but has [64, 32]"},
      {"llama", "llama.block_count", uint32_t{1} << 31, "should be from 1 to 1024, but is 2147483648"},
      {"llama", "llama.block_count", 3, "blk.2.attn_norm.weight is missing"},
      {"llama", "llama.block_count", 1, "has no place"},
      {"llama", "llama.attention.layer_norm_rms_epsilon", not_a_number, "should be a positive number, but is nan"},
      {"llama", "llama.rope.dimension_count", 18, "should be from 1 to 16"},
      {"llama", "llama.rope.dimension_count", 7, "should be even"},
      {"llama", "llama.rope.freq_base", 1e-30, "llama.rope.*"},
      {"llama", "llama.rope.scaling.type", std::string("dynamic"), "it should be none or linear or yarn"},
      {"llama", "llama.rope.scaling.type", std::string("longrope"), "rope_factors_long.weight is missing"},
      {"llama", "llama.expert_count", 8, "llama.expert_count is 8, which is not supported"},
      {"llama", "llama.attention.causal", false, "llama.attention.causal is false"},
      {"llama", "tokenizer.ggml.tokens", std::vector<std::string>{"a"}, "a row for each of the 1 tokens, but has 272"},
      {"gemma3", "gemma3.attn_logit_softcapping", 50.0F, "attn_logit_softcapping is 50"},
      {"gemma3", "gemma3.attention.sliding_window_pattern", std::vector<bool>{true}, "should list 6 blocks"},
      {"gpt2", "gpt2.attention.sliding_window", 16, "sliding_window is 16"},
      {"qwen3moe", "qwen3moe.expert_used_count", 7, "should be from 1 to 6"},
      {"qwen3", "qwen3.expert_weights_scale", 2.5F, "expert_weights_scale is 2.5"},
      {"qwen3moe", "qwen3moe.expert_gating_func", 5, "expert_gating_func should be from 0 to 4"},
      {"deepseek4", "deepseek4.swiglu_clamp_exp", 7.0F, "swiglu_clamp_exp is 7, which is not supported"},
      {"deepseek4", "deepseek4.attention.compress_ratios", std::vector<int32_t>{0, 4}, "tokens for each block"},
      {"t5", "t5.decoder_start_token_id", 272, "should be from 0 to 271"},
      {"deepseek2", "deepseek2.expert_group_count", 4, "6 does not divide into a group count of 4"},
      {"lfm2", "lfm2.attention.head_count_kv", std::vector<int32_t>{2}, "should list 3 blocks, but lists 1"},
      {"glm4", "glm4.rope.dimension_sections", std::vector<int32_t>{2, 1, 1, 0}, "dimension_sections is "},
      {"mamba2", "mamba2.ssm.state_size", 1 << 30, "blk.0.ssm_in.weight should have the shape"},
  };
  for (const auto& [fixture, key, value, message] : cases) {
    Checkpoint checkpoint = open_fixture(fixture);
    checkpoint.metadata.set(key, value);
    EXPECT_TRUE(is_refused(checkpoint, message)) << key;
  }
}

TEST(BadModel, NamesTheConfigSetting) {
  struct Case {
    const char* fixture;
    const char* change;
    const char* message;
  };
  const std::vector<Case> cases = {
      {"llama", R"({"model_type": "bart"})", "model_type should be one of"},
      {"t5", R"({"feed_forward_proj": "gated-silu"})", "feed_forward_proj is "},
      {"t5-gated", R"({"dense_act_fn": "silu"})", "dense_act_fn is "},
      {"zamba2", R"({"use_long_context": true})", "use_long_context is true"},
      {"deepseek4", R"({"scoring_func": "softmax"})", "scoring_func is "},
      {"llama", R"({"num_attention_heads": 0})", "num_attention_heads should be from 1"},
      {"llama", R"({"num_hidden_layers": 2147483648})", "num_hidden_layers should be from 1 to 1024"},
      {"llama", R"({"head_dim": 15})", "whole heads of an even size"},
      {"llama", R"({"rms_norm_eps": NaN})", "rms_norm_eps should be a positive number"},
      {"llama", R"({"hidden_act": "relu"})", "hidden_act is "},
      {"llama", R"({"rope_scaling": {"type": "dynamic", "factor": 2}})", "rope_scaling.type is "},
      {"llama", R"({"rope_parameters": {"rope_type": "longrope"}})", "long_factor should list 8 factors"},
      {"phi", R"({"rope_parameters": {"rope_type": "yarn"}})", "rope_type is "},
      {"gpt-oss", R"({"swiglu_limit": 10.0})", "swiglu_limit is 10"},
      {"smollm3", R"({"no_rope_layers": [0, 1, 1, 1]})", "no_rope_layers is "},
      {"deepseek2", R"({"rope_parameters": {"mscale": 1.0}})", "should equal mscale_all_dim"},
      {"gemma4", R"({"use_bidirectional_attention": "all"})", "use_bidirectional_attention is "},
      {"llama", R"({"quantization_config": {"quant_method": "compressed-tensors", "format": "pack-quantized"}})",
       "format is "},
      {"llama", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor is 0.5"},
      {"llama", R"({"quantization_config": {"quant_method": "awq"}})", "quant_method is "},
      {"llama-yarn", R"({"rope_parameters": {"truncate": false}})", "truncate is false"},
      {"qwen3", R"({"tie_word_embeddings": false})", "lm_head.weight is missing"},
      {"qwen2-window", R"({"layer_types": ["full_attention"]})", "should list 2 layers"},
      {"qwen2-window", R"({"layer_types": ["full_attention", "chunked_attention"]})", "chunked_attention"},
      {"gemma2", R"({"use_bidirectional_attention": true})", "use_bidirectional_attention is true"},
      {"gpt2", R"({"scale_attn_by_inverse_layer_idx": true})", "scale_attn_by_inverse_layer_idx is true"},
      {"qwen3moe", R"({"num_local_experts": 7})", "experts.6.gate_proj.weight is missing"},
      {"qwen3moe", R"({"num_local_experts": 5})", "has no place"},
      {"qwen3moe-fused", R"({"num_local_experts": 5})", "for each of 5 experts"},
      {"mamba2", R"({"time_step_limit": [0.0, 0.1]})", "time_step_limit is [0, 0.1]"},
  };
  for (const auto& [fixture, change, message] : cases) {
    Checkpoint source = open_source(fixture);
    const Metadata changes = parse_json_settings(change, "the test");
    for (const auto& [key, value] : changes.entries()) source.metadata.set(key, value);
    EXPECT_TRUE(import_is_refused(source, message)) << change;
  }
}

/// Each setting in turn takes each hostile value, or is left out. The model is recorded or refused, and nothing else.
void try_hostile_settings(const Checkpoint& good, const std::function<void(const Checkpoint&)>& open) {
  const std::vector<MetadataValue> values = {0, -1, 1, 3, 1 << 30, UINT64_MAX, not_a_number, 1e300, std::string("x")};
  size_t refused = 0;
  for (const auto& [key, unused] : good.metadata.entries()) {
    for (size_t index = 0; index <= values.size(); ++index) {
      Checkpoint bad = good;
      index < values.size() ? bad.metadata.set(key, values[index]) : bad.metadata.erase(key);
      try {
        open(bad);
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 2 * good.metadata.entries().size());
}

TEST(BadModel, NoSettingDoesMoreThanFail) {
  for (const std::string& name : fixture_names()) {
    try_hostile_settings(open_fixture(name), [](const Checkpoint& bad) { record_model(bad, context, {}, true); });
    try_hostile_settings(open_source(name), [](const Checkpoint& bad) { record_model(import_model(bad), context); });
  }
}

TEST(BadModel, EveryTensorOfAnotherShapeIsRefused) {
  for (const std::string& name : fixture_names()) {
    const Checkpoint good = open_source(name);
    for (const auto& [key, tensor] : good.tensors) {
      if (key.find("vision_tower") != key.npos || key.find("multi_modal") != key.npos) continue;
      // Of these, a block that was saved untied reads only one pair.
      if (name == "zamba2" && key.find("adapter_list") != key.npos) continue;
      for (const Shape& shape : {Shape{}, Shape{0, 32}, Shape{3}, Shape{3, 5}, Shape{6, 2, 5}}) {
        if (shape == tensor.shape) continue;
        Checkpoint bad = good;
        put(bad, key, make_tensor(key, shape, std::vector<float>(Tensor{.shape = shape}.elements())));
        EXPECT_TRUE(import_is_refused(bad, "tensor")) << name << key << format_shape(shape);
      }
    }
  }
}

TEST(BadModel, RefusesATensorThatNothingUses) {
  Checkpoint checkpoint = open_fixture("llama");
  put(checkpoint, "blk.0.attn_sinks.weight", checkpoint.tensors.at("output_norm.weight"));
  EXPECT_TRUE(is_refused(checkpoint, "blk.0.attn_sinks.weight"));

  Checkpoint source = open_source("llama");
  put(source, "model.layers.0.self_attn.rotary_emb.inv_freq", source.tensors.at("model.norm.weight"));
  EXPECT_NO_THROW(import_model(source));
  put(source, "score.weight", source.tensors.at("model.norm.weight"));
  EXPECT_TRUE(import_is_refused(source, "score.weight"));
}

TEST(BadModel, RefusesTwoNamesForOneTensor) {
  Checkpoint source = open_source("llama");
  put(source, "norm.weight", source.tensors.at("model.norm.weight"));
  EXPECT_TRUE(import_is_refused(source, "there should be only one"));
}

TEST(BadModel, RefusesAContextPastTheLearntPositions) {
  const Checkpoint checkpoint = open_fixture("gpt2");
  EXPECT_EQ(trained_context(checkpoint), 512);
  EXPECT_NO_THROW(record_model(checkpoint, 512));
  EXPECT_TRUE(fails_with([&] { record_model(checkpoint, 513); }, "positions for 512 tokens"));
}

TEST(BadModel, IsNotWrittenAsF16WhenAWeightOverflows) {
  Checkpoint checkpoint = open_fixture("llama");
  Tensor& head = checkpoint.tensors.at("output.weight");
  head = map_values(head, [](float) { return 70000.0F; });
  const TemporaryFolder folder;
  const auto write = [&](const TensorType& type) {
    write_gguf(convert_checkpoint(checkpoint, type), folder.path() / "a");
  };
  EXPECT_TRUE(fails_with([&] { write(types::f16); }, "output.weight holds 70000, too large for F16"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  EXPECT_NO_THROW(write(types::bf16));
}

}  // namespace
}  // namespace puna::testing
