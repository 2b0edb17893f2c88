#include "layers/state_space.h"

#include <array>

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

Value gated_norm(const Scope& block, Value input, Value gate, size_t groups) {
  Recorder& recorder = block.recorder();
  const Value gated = recorder.add(Combine{.left = input, .right = gate, .arithmetic = Arithmetic::multiply});
  return recorder.add(Norm{.input = gated,
                           .weight = block.weight("ssm_norm.weight", {groups, input.width / groups}),
                           .epsilon = rms_epsilon(block),
                           .groups = groups});
}

}  // namespace

Value mamba2_mixer(const Scope& block, Value input, Value residual) {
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

  const Value scanned = block.recorder().add(SelectiveScan{.input = convolve(block, projected[1]),
                                                           .steps = projected[2],
                                                           .step_bias = block.weight("ssm_dt.bias", {heads}),
                                                           .decay = block.weight("ssm_a", {heads, 1}),
                                                           .skip = block.weight("ssm_d", {heads, 1}),
                                                           .groups = groups,
                                                           .state_size = state_size});
  const Value gate = block.wanted_rows(projected[0]);
  const Value normed = gated_norm(block, block.wanted_rows(scanned), gate, groups);
  return project_back(block, "ssm_out", normed, block.wanted_rows(residual));
}

}  // namespace puna
