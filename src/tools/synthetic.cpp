#include "tools/synthetic.h"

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
});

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
    const size_t query_width = size_t{shape_.heads} * shape_.head_size;
    const size_t key_width = size_t{shape_.key_heads} * shape_.head_size;
    for (const char* name : {"attn_norm", "ffn_norm"}) norm(name, shape_.width);
    if (shape_.architecture != "llama") {
      for (const char* name : {"attn_q_norm", "attn_k_norm"}) norm(name, shape_.head_size);
    }
    matrix("attn_q", *mix_.base, {query_width, shape_.width});
    matrix("attn_k", *mix_.base, {key_width, shape_.width});
    matrix("attn_v", mixed, {key_width, shape_.width});
    matrix("attn_output", *mix_.base, {shape_.width, query_width});
    if (shape_.experts > 0) matrix("ffn_gate_inp", types::f32, {shape_.experts, shape_.width});
    for (const char* name : {"ffn_gate", "ffn_up"}) feed_forward(name, *mix_.base, shape_.hidden_width, shape_.width);
    feed_forward("ffn_down", mixed, shape_.width, shape_.hidden_width);
  }

  void feed_forward(const std::string& name, const TensorType& type, size_t rows, size_t columns) {
    if (shape_.experts > 0) {
      matrix(name + "_exps", type, {shape_.experts, rows, columns});
    } else {
      matrix(name, type, {rows, columns});
    }
  }

  void matrix(const std::string& name, const TensorType& type, Shape shape) {
    add(random_tensor(prefix_ + name + ".weight", type, std::move(shape)));
  }
  void norm(const std::string& name, size_t width) {
    add(make_tensor(prefix_ + name + ".weight", {width}, std::vector(width, 1.0F)));
  }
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
