#include "layers/recurrent.h"

#include <array>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {
namespace {

Value convolve(const Scope& block, Value input) {
  const size_t taps = block.settings().count("ssm.conv_kernel", {.least = 2});
  return block.recorder().add(CausalConvolution{.input = input,
                                                .weight = block.weight("ssm_conv1d.weight", {input.width, taps}),
                                                .bias = block.optional_weight("ssm_conv1d.bias", {input.width}),
                                                .activation = Activation::silu});
}

Value grouped_norm(const Scope& block, Value input, size_t groups) {
  return block.recorder().add(Norm{.input = input,
                                   .weight = block.weight("ssm_norm.weight", {groups, input.width / groups}),
                                   .epsilon = rms_epsilon(block),
                                   .groups = groups});
}

struct DeltaSizes {
  size_t heads;
  size_t key_heads;
  size_t key_size;
  size_t width;  // of all the values
};

/// The rates, the steps, the gate, and then the queries, keys and values, as one or as three. The first files have them
/// in two tensors, with the rows of each key head together.
std::vector<Projection> load_delta_projections(const Scope& block, size_t input_width, const DeltaSizes& sizes) {
  const auto [heads, key_heads, key_size, width] = sizes;
  std::vector<Projection> parts =
      block.has("ssm_ba.weight") ? load_fused_projections(block, "ssm_ba", input_width,
                                                          std::array{heads / key_heads, heads / key_heads}, key_heads)
                                 : std::vector{load_projection(block, "ssm_beta", input_width, heads),
                                               load_projection(block, "ssm_alpha", input_width, heads)};
  if (block.has("ssm_in.weight")) {
    const std::array widths = {key_size, key_size, width / key_heads, width / key_heads};
    const std::vector<Projection> four = load_fused_projections(block, "ssm_in", input_width, widths, key_heads);
    parts.insert(parts.end(), {four[3], four[0], four[1], four[2]});
  } else {
    parts.push_back(load_projection(block, "attn_gate", input_width, width));
    parts.push_back(load_projection(block, "attn_qkv", input_width, 2 * key_heads * key_size + width));
  }
  parts[0].activation = Activation::sigmoid;
  parts[2].activation = Activation::silu;
  return parts;
}

}  // namespace

Value delta_net(const Scope& block, Value input, Value residual, bool is_tiled) {
  const Settings& settings = block.settings();
  Recorder& recorder = block.recorder();
  const DeltaSizes sizes{settings.count("ssm.time_step_rank"), settings.count("ssm.group_count"),
                         settings.count("ssm.state_size"), settings.count("ssm.inner_size")};
  if (sizes.heads % sizes.key_heads != 0 || sizes.width % sizes.heads != 0) {
    fail("the settings {} should divide a width of {} into {} heads and those into {} groups, but cannot",
         settings.name("ssm.*"), sizes.width, sizes.heads, sizes.key_heads);
  }
  const std::vector<Value> projected = recorder.add(Linear{input, load_delta_projections(block, input.width, sizes)});
  const Value recalled = recorder.add(DeltaRule{.input = convolve(block, join(block, std::span(projected).subspan(3))),
                                                .steps = projected[1],
                                                .rates = projected[0],
                                                .step_bias = block.weight("ssm_dt.bias", {sizes.heads}),
                                                .decay = block.weight("ssm_a", {sizes.heads}),
                                                .key_heads = sizes.key_heads,
                                                .key_size = sizes.key_size,
                                                .is_tiled = is_tiled});
  const Value normed = head_norm(block, "ssm_norm", block.wanted_rows(recalled), sizes.heads);
  const Value gated = multiply(block, normed, block.wanted_rows(projected[2]));
  return project_back(block, "ssm_out", gated, block.wanted_rows(residual));
}

Value cell_delta_net(const Scope& block, Value input, Value residual) {
  Recorder& recorder = block.recorder();
  const size_t heads = block.count("attention.head_count");
  const size_t size = block.count("kda.head_dim", {.most = most_head_columns});
  const size_t taps = block.count("ssm.conv_kernel", {.least = 2});
  const size_t width = heads * size;
  const auto load = [&](const std::string& name, size_t from, size_t to, Activation activation = Activation::none) {
    return load_projection(block, name, from, to, activation);
  };
  std::vector<Value> parts = recorder.add(
      Linear{input,
             {load("attn_q", input.width, width), load("attn_k", input.width, width),
              load("attn_v", input.width, width), load("ssm_f_a", input.width, size),
              load("ssm_g_a", input.width, size), load("ssm_beta", input.width, heads, Activation::sigmoid)}});
  for (size_t index = 0; index < 3; ++index) {
    const Weight weight = block.weight(fmt::format("ssm_conv1d_{}.weight", "qkv"[index]), {width, 1, taps});
    parts[index] = recorder.add(
        CausalConvolution{parts[index], part_of(weight, reshape(*weight, {width, taps})), {}, Activation::silu});
  }
  const Value recalled = recorder.add(DeltaRule{.input = join(block, std::span(parts).first(3)),
                                                .steps = recorder.project(parts[3], load("ssm_f_b", size, width)),
                                                .rates = parts[5],
                                                .step_bias = block.weight("ssm_dt.bias", {width}),
                                                .decay = block.weight("ssm_a", {heads, 1}),
                                                .key_heads = heads,
                                                .key_size = size});
  const Value gate = recorder.project(block.wanted_rows(parts[4]), load("ssm_g_b", size, width, Activation::sigmoid));
  const Value gated = multiply(block, head_norm(block, "ssm_norm", block.wanted_rows(recalled), heads), gate);
  return project_back(block, "attn_output", gated, block.wanted_rows(residual));
}

Value gated_convolution(const Scope& block, Value input, Value residual) {
  Recorder& recorder = block.recorder();
  const size_t width = input.width;
  const size_t taps = block.settings().count("shortconv.l_cache", {.least = 2});
  const std::vector<Value> parts = recorder.add(
      Linear{input, load_fused_projections(block, "shortconv.in_proj", width, std::array{width, width, width})});
  const Value mixed =
      block.wanted_rows(recorder.add(CausalConvolution{.input = multiply(block, parts[0], parts[2]),
                                                       .weight = block.weight("shortconv.conv.weight", {width, taps}),
                                                       .bias = block.optional_weight("shortconv.conv.bias", {width})}));
  const Value gated = multiply(block, mixed, block.wanted_rows(parts[1]));
  return project_back(block, "shortconv.out_proj", gated, block.wanted_rows(residual));
}

Value mamba_mixer(const Scope& block, Value input, Value residual) {
  Recorder& recorder = block.recorder();
  const size_t inner = block.count("ssm.inner_size");
  const size_t size = block.count("ssm.state_size");
  std::vector<Projection> halves = load_fused_projections(block, "ssm_in", input.width, std::array{inner, inner});
  halves[1].activation = Activation::silu;
  const std::vector<Value> projected = recorder.add(Linear{input, halves});
  const Value x = convolve(block, projected[0]);
  // The steps, B and C.
  std::vector<Value> parts = recorder.add(Linear{
      x, load_fused_projections(block, "ssm_x", inner, std::array{block.count("ssm.time_step_rank"), size, size})});
  if (block.settings().get("ssm.dt_b_c_rms", false)) {
    // llama.cpp has no key for it, and takes that of the other norms.
    const float epsilon = block.settings().positive("ssm.dt_b_c_rms_epsilon", rms_epsilon(block));
    for (Value& part : parts)
      part = recorder.add(Norm{.input = part, .weight = ones(block, part.width), .epsilon = epsilon});
  }
  const Value scanned = recorder.add(SelectiveScan{
      .input = join(block, std::array{x, parts[1], parts[2]}),
      .steps = recorder.project(parts[0], {.weight = block.weight("ssm_dt.weight", {inner, parts[0].width})}),
      .step_bias = block.weight("ssm_dt.bias", {inner}),
      .decay = block.weight("ssm_a", {inner, size}),
      .skip = block.weight("ssm_d", {inner}),
      .state_size = size});
  const Value gate = block.wanted_rows(projected[1]);
  return project_back(block, "ssm_out", multiply(block, block.wanted_rows(scanned), gate), block.wanted_rows(residual));
}

Value mamba2_mixer(const Scope& block, Value input, Value residual, bool has_norm) {
  const Settings& settings = block.settings();
  const size_t inner = settings.count("ssm.inner_size");
  const size_t state_size = settings.count("ssm.state_size");
  const size_t groups = settings.count("ssm.group_count");
  const size_t heads = settings.count("ssm.time_step_rank");  // GGUF keeps the key of the first Mamba

  // The gate, what the scan reads, and the step sizes.
  const std::array widths = {inner, inner + 2 * groups * state_size, heads};
  std::vector<Projection> projections = load_fused_projections(block, "ssm_in", input.width, widths);
  projections[0].activation = Activation::silu;
  const std::vector<Value> projected = block.recorder().add(Linear{.input = input, .projections = projections});

  const Value scanned =
      block.recorder().add(SelectiveScan{.input = convolve(block, projected[1]),
                                         .steps = projected[2],
                                         .step_bias = block.weight("ssm_dt.bias", {heads}),
                                         .decay = block.weight("ssm_a", {heads, 1}),
                                         .skip = block.weight("ssm_d", {heads, 1}),
                                         .groups = groups,
                                         .state_size = state_size,
                                         .least_step = settings.find_positive("ssm.time_step_min").value_or(0)});
  const Value gate = block.wanted_rows(projected[0]);
  const Value gated = multiply(block, block.wanted_rows(scanned), gate);
  const Value normed = has_norm ? grouped_norm(block, gated, groups) : gated;
  return project_back(block, "ssm_out", normed, block.wanted_rows(residual));
}

}  // namespace puna
