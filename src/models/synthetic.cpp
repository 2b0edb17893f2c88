#include "models/synthetic.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/error.h"
#include "base/strings.h"
#include "formats/random_tensor.h"

namespace puna {
namespace {

struct ModelShape {
  std::string_view name;
  std::string_view architecture;
  uint32_t layers, width, heads, key_heads, head_size, hidden_width, vocabulary;
  bool is_tied;
  uint32_t experts, experts_used;
};

constexpr auto shapes = std::to_array<ModelShape>({
    {"tiny", "llama", 2, 256, 4, 2, 64, 512, 1024, false},
    {"tiny-qwen3", "qwen3", 2, 256, 4, 2, 128, 512, 1024, true},
    {"tiny-moe", "qwen3moe", 2, 256, 4, 2, 64, 256, 1024, false, 8, 2},
    {"small", "llama", 6, 512, 8, 4, 64, 1536, 8192, false},
    {"qwen3-0.6b", "qwen3", 28, 1024, 16, 8, 128, 3072, 151936, true},
    {"llama-1b", "llama", 16, 2048, 32, 8, 64, 8192, 128256, true},
    {"llama-8b", "llama", 32, 4096, 32, 8, 128, 14336, 128256, false},
    {"moe-8b", "qwen3moe", 12, 2048, 32, 4, 128, 768, 151936, false, 128, 8},  // a quarter of Qwen3-30B-A3B
    {"qwen35-0.8b", "qwen35", 24, 1024, 8, 2, 256, 3584, 248320, true},
    {"mamba2-370m", "mamba2", 48, 1024, 32, 0, 64, 0, 50288, true},
    {"deepseek-3b", "deepseek2", 4, 2048, 16, 1, 128, 1408, 102400, false, 64, 6},  // a seventh of DeepSeek-V2-Lite
});

// What the published models of those three architectures share.
constexpr uint32_t state_size = 128;
constexpr uint32_t delta_heads = 16;
constexpr uint32_t taps = 4;
constexpr uint32_t latent_size = 512;
constexpr uint32_t rotated_size = 64;
constexpr uint32_t shared_experts = 2;

/// A mix gives more bits to the head, and to the value and down projections of some layers.
struct Mix {
  std::string_view name;
  const TensorType* base;
  const TensorType* sensitive;
};

template <typename Entry>
const Entry& find_named(std::span<const Entry> entries, std::string_view name, std::string_view what) {
  std::vector<std::string_view> names;
  for (const Entry& entry : entries) {
    if (lower_case(entry.name) == lower_case(name)) return entry;
    names.push_back(entry.name);
  }
  fail_usage("a synthetic model is SHAPE:TYPE, and its {} is one of {}, not {}", what, fmt::join(names, ", "),
             quote(name));
}

std::vector<Mix> list_mixes() {
  std::vector<Mix> mixes{{"Q4_K_M", &types::q4_k, &types::q6_k}, {"Q5_K_M", &types::q5_k, &types::q6_k}};
  for (const TensorType* type : tensor_types()) {
    if (type->is_supported()) mixes.push_back({type->name, type, type});
  }
  return mixes;
}

Metadata describe_shape(const ModelShape& shape) {
  Metadata metadata;
  metadata.set("general.architecture", std::string(shape.architecture));
  const auto set = [&](std::string_view key, auto value) {
    metadata.set(fmt::format("{}.{}", shape.architecture, key), value);
  };
  set("context_length", uint32_t{32768});
  set("block_count", shape.layers);
  set("embedding_length", shape.width);
  set("feed_forward_length", shape.hidden_width);
  set("attention.head_count", shape.heads);
  set("attention.head_count_kv", shape.key_heads);
  set("attention.key_length", shape.head_size);
  set("attention.value_length", shape.head_size);
  set("attention.layer_norm_rms_epsilon", 1e-5F);
  set("rope.freq_base", 5e5F);
  // These two let llama.cpp load the file.
  set("vocab_size", shape.vocabulary);
  metadata.set("tokenizer.ggml.model", std::string("no_vocab"));
  if (shape.experts > 0) {
    set("expert_count", shape.experts);
    set("expert_used_count", shape.experts_used);
    set("expert_feed_forward_length", shape.hidden_width);
  }
  if (shape.architecture == "qwen35" || shape.architecture == "mamba2") {
    const bool is_mamba = shape.architecture == "mamba2";
    set("ssm.conv_kernel", taps);
    set("ssm.state_size", state_size);
    set("ssm.inner_size", 2 * shape.width);
    set("ssm.time_step_rank", is_mamba ? shape.heads : delta_heads);
    set("ssm.group_count", is_mamba ? 1 : delta_heads);
  }
  if (shape.architecture == "qwen35") {
    set("rope.dimension_count", rotated_size);
    set("rope.dimension_sections", std::vector<int32_t>{11, 11, 10, 0});
  }
  if (shape.architecture == "deepseek2") {
    set("rope.dimension_count", rotated_size);
    set("attention.q_lora_rank", uint32_t{0});
    set("attention.kv_lora_rank", latent_size);
    set("attention.key_length", latent_size + rotated_size);
    set("attention.value_length", latent_size);
    set("attention.key_length_mla", shape.head_size + rotated_size);
    set("attention.value_length_mla", shape.head_size);
    set("expert_shared_count", shared_experts);
    set("expert_weights_scale", 1.0F);
    set("leading_dense_block_count", uint32_t{0});
  }
  return metadata;
}

class Builder {
 public:
  Builder(const ModelShape& shape, const Mix& mix) : shape_(shape), mix_(mix) {}

  Checkpoint build() && {
    checkpoint_.metadata = describe_shape(shape_);
    matrix("token_embd", shape_.is_tied ? *mix_.sensitive : *mix_.base, {shape_.vocabulary, shape_.width});
    if (!shape_.is_tied) matrix("output", *mix_.sensitive, {shape_.vocabulary, shape_.width});
    norm("output_norm", shape_.width);
    for (size_t index = 0; index < shape_.layers; ++index) layer(index);
    return std::move(checkpoint_);
  }

 private:
  void layer(size_t index) {
    prefix_ = fmt::format("blk.{}.", index);
    const size_t edge = shape_.layers / 8;
    const bool has_more_bits = index < edge || index >= 7 * size_t{shape_.layers} / 8 || (index - edge) % 3 == 2;
    const TensorType& mixed = has_more_bits ? *mix_.sensitive : *mix_.base;
    norm("attn_norm", shape_.width);
    if (shape_.architecture == "mamba2") return mamba();
    const bool is_hybrid = shape_.architecture == "qwen35";
    if (is_hybrid && index % 4 != 3) {
      delta_net(mixed);
    } else if (shape_.architecture == "deepseek2") {
      latent_attention();
      feed_forward("_shexp", {}, size_t{shared_experts} * shape_.hidden_width, mixed);
    } else {
      attention(is_hybrid ? 2 : 1, mixed);
    }
    norm(is_hybrid ? "post_attention_norm" : "ffn_norm", shape_.width);
    if (shape_.experts == 0) return feed_forward("", {}, shape_.hidden_width, mixed);
    matrix("ffn_gate_inp", types::f32, {shape_.experts, shape_.width});
    feed_forward("_exps", {shape_.experts}, shape_.hidden_width, mixed);
  }

  void attention(size_t query_parts, const TensorType& mixed) {
    const size_t query_width = size_t{shape_.heads} * shape_.head_size;
    const size_t key_width = size_t{shape_.key_heads} * shape_.head_size;
    if (shape_.architecture != "llama") {
      for (const char* name : {"attn_q_norm", "attn_k_norm"}) norm(name, shape_.head_size);
    }
    matrix("attn_q", *mix_.base, {query_parts * query_width, shape_.width});
    matrix("attn_k", *mix_.base, {key_width, shape_.width});
    matrix("attn_v", mixed, {key_width, shape_.width});
    matrix("attn_output", *mix_.base, {shape_.width, query_width});
  }

  void latent_attention() {
    const size_t heads = shape_.heads;
    norm("attn_kv_a_norm", latent_size);
    matrix("attn_q", *mix_.base, {heads * (shape_.head_size + rotated_size), shape_.width});
    matrix("attn_kv_a_mqa", *mix_.base, {latent_size + rotated_size, shape_.width});
    matrix("attn_k_b", *mix_.base, {heads, latent_size, shape_.head_size});
    matrix("attn_v_b", *mix_.base, {heads, shape_.head_size, latent_size});
    matrix("attn_output", *mix_.base, {shape_.width, heads * shape_.head_size});
  }

  void delta_net(const TensorType& mixed) {
    const size_t inner = size_t{2} * shape_.width;
    const size_t convolved = inner + size_t{2} * delta_heads * state_size;
    matrix("attn_qkv", mixed, {convolved, shape_.width});
    matrix("attn_gate", *mix_.base, {inner, shape_.width});
    for (const char* name : {"ssm_alpha", "ssm_beta"}) matrix(name, *mix_.base, {delta_heads, shape_.width});
    norm("ssm_norm", inner / delta_heads);
    recurrence(convolved, {delta_heads});
  }

  void mamba() {
    const size_t inner = size_t{2} * shape_.width;
    const size_t convolved = inner + size_t{2} * state_size;
    matrix("ssm_in", *mix_.base, {inner + convolved + shape_.heads, shape_.width});
    constant("ssm_conv1d.bias", {convolved}, 0);
    constant("ssm_d", {shape_.heads, 1}, 1);
    norm("ssm_norm", inner);
    recurrence(convolved, {shape_.heads, 1});
  }

  void recurrence(size_t convolved, const Shape& decays) {
    matrix("ssm_conv1d", types::f32, {convolved, taps});
    constant("ssm_dt.bias", {decays[0]}, 0);
    constant("ssm_a", decays, -0.1F);
    matrix("ssm_out", *mix_.base, {shape_.width, size_t{2} * shape_.width});
  }

  void feed_forward(const std::string& ending, const Shape& stack, size_t wide, const TensorType& mixed) {
    const auto add_part = [&](const std::string& name, const TensorType& type, size_t rows, size_t columns) {
      Shape shape = stack;
      shape.insert(shape.end(), {rows, columns});
      matrix(name + ending, type, std::move(shape));
    };
    for (const char* name : {"ffn_gate", "ffn_up"}) add_part(name, *mix_.base, wide, shape_.width);
    add_part("ffn_down", mixed, shape_.width, wide);
  }

  void matrix(const std::string& name, const TensorType& type, Shape shape) {
    // As llama-quantize does with rows that are too short for a K type.
    const TensorType& fitting = shape.back() % type.block_size == 0 ? type
                                : &type == &types::q6_k             ? types::q8_0
                                                                    : types::q5_0;
    add(random_tensor(prefix_ + name + ".weight", fitting, std::move(shape)));
  }
  void constant(const std::string& name, const Shape& shape, float value) {
    add(make_tensor(prefix_ + name, shape, std::vector(shape[0], value)));
  }
  void norm(const std::string& name, size_t width) { constant(name + ".weight", {width}, 1); }
  void add(const Tensor& tensor) { checkpoint_.tensors[tensor.name] = tensor; }

  const ModelShape& shape_;
  const Mix& mix_;
  Checkpoint checkpoint_;
  std::string prefix_;
};

}  // namespace

Checkpoint synthetic_model(std::string_view description) {
  const size_t colon = std::min(description.find(':'), description.size());
  const auto& shape = find_named<ModelShape>(shapes, description.substr(0, colon), "shape");
  const Mix mix = find_named<Mix>(list_mixes(), description.substr(std::min(colon + 1, description.size())), "type");
  return Builder(shape, mix).build();
}

}  // namespace puna
