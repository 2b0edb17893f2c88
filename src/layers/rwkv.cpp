#include "layers/rwkv.h"

#include <array>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"

namespace puna {
namespace {

size_t count_heads(const Scope& block, size_t width) {
  const size_t size = block.count("wkv.head_size", {.most = width});
  if (width % size != 0)
    fail("the setting {} should divide {}, but is {}", block.settings().name("wkv.head_size"), width, size);
  return width / size;
}

/// `own` times the token, and moved by these shares toward the one before.
Value shift(const Scope& block, Value input, const std::vector<float>& shares, float own = 1) {
  std::vector<float> taps;
  for (const float share : shares) taps.insert(taps.end(), {share, own - share});
  return block.recorder().add(CausalConvolution{input, block.constant("shift", {input.width, 2}, taps)});
}

Value shift(const Scope& block, Value input, const std::string& name) {
  return shift(block, input, block.weight(name + ".weight", {input.width})->to_floats());
}

/// The shares for each of the letters. The first files have a tensor for each.
std::vector<Weight> load_shares(const Scope& block, size_t width, std::string_view letters) {
  const Weight all = block.optional_weight("time_mix_lerp_fused.weight", {letters.size(), 1, 1, width});
  std::vector<Weight> shares;
  for (const char letter : letters) {
    shares.push_back(all ? part_of(all, reshape(slice_rows(*all, shares.size(), 1), {width}))
                         : block.weight(fmt::format("time_mix_lerp_{}.weight", letter), {width}));
  }
  return shares;
}

Value square_projection(const Scope& block, const std::string& name, Value input,
                        Activation activation = Activation::none) {
  return block.recorder().project(input, load_projection(block, name, input.width, input.width, activation));
}

/// Through the narrow matrices `name`1 and `name`2, with a bias if it is named.
Value low_rank(const Scope& block, const std::string& name, const std::string& bias, Value input, Activation inner,
               Activation outer) {
  const Value narrow = project(block, name + "1", input, inner);
  return block.recorder().project(narrow,
                                  {.weight = block.weight(name + "2.weight", {input.width, narrow.width}),
                                   .bias = bias.empty() ? nullptr : block.weight(bias + ".weight", {input.width}),
                                   .activation = outer});
}

/// What a token gets from its own value, beside the state.
Value own_part(const Scope& block, const KeyValueScan& scan, const Weight& weight) {
  const Weight by_head = part_of(weight, reshape(*weight, {scan.heads, 1, scan.keys.width / scan.heads}));
  return multiply(block, scan.values,
                  block.recorder().add(HeadLinear{multiply(block, scan.queries, scan.keys), by_head}));
}

Value normalize_heads(const Scope& block, Value input, size_t heads, Value residual = {}) {
  return block.recorder().add(Norm{.input = input,
                                   .kind = NormKind::layer,
                                   .weight = block.weight("time_mix_ln.weight", {input.width}),
                                   .bias = block.weight("time_mix_ln.bias", {input.width}),
                                   .epsilon = rwkv_head_epsilon,
                                   .groups = heads,
                                   .residual = residual});
}

}  // namespace

Value shifting_time_mix(const Scope& block, Value input, Value residual) {
  Recorder& recorder = block.recorder();
  const size_t width = input.width;
  const size_t rank = block.count("time_mix_extra_dim");
  const std::vector<Weight> shares = load_shares(block, width, "wkvrg");
  std::vector<Projection> narrowing =
      load_fused_projections(block, "time_mix_w1", width, std::vector(shares.size(), rank));
  for (Projection& projection : narrowing) projection.activation = Activation::tanh;
  std::vector<Value> blends = recorder.add(Linear{shift(block, input, "time_mix_lerp_x"), narrowing});
  const Weight widening = block.weight("time_mix_w2.weight", {shares.size(), width, rank});
  const Value change = shift(block, input, std::vector(width, 1.0F), 0);
  for (size_t index = 0; index < blends.size(); ++index) {
    Tensor matrix = reshape(slice_rows(*widening, index, 1), {width, rank});
    matrix.multipliers = {widening->multiplier(index)};
    const Value own_shares =
        recorder.project(blends[index], {std::make_shared<const Tensor>(std::move(matrix)), shares[index]});
    blends[index] = add(block, input, multiply(block, change, own_shares));
  }
  const KeyValueScan scan{.queries = square_projection(block, "time_mix_receptance", blends[3]),
                          .keys = square_projection(block, "time_mix_key", blends[1]),
                          .values = square_projection(block, "time_mix_value", blends[2]),
                          .steps = low_rank(block, "time_mix_decay_w", "time_mix_decay", blends[0], Activation::tanh,
                                            Activation::exponential),
                          .heads = count_heads(block, width)};
  const Value own = own_part(block, scan, block.weight("time_mix_first.weight", {scan.heads, width / scan.heads}));
  const Value normed = normalize_heads(block, add(block, recorder.add(scan), own), scan.heads);
  const Value gate = square_projection(block, "time_mix_gate", blends[4], Activation::silu);
  return project_back(block, "time_mix_output", multiply(block, normed, gate), residual);
}

Value erasing_time_mix(const Scope& block, Value input, Value residual, Value& first_values) {
  using enum Activation;
  constexpr float most_step = 0.60653066F;  // e^-0.5
  const size_t width = input.width;
  std::vector<Value> blends;
  for (const Weight& shares : load_shares(block, width, "rwkvag"))
    blends.push_back(shift(block, input, shares->to_floats()));
  const auto by_column = [&](const std::string& name) { return block.weight(name + ".weight", {width}); };

  Value values = square_projection(block, "time_mix_value", blends[3]);
  if (first_values) {
    values = interpolate(block, values, first_values,
                         low_rank(block, "time_mix_v", "time_mix_v0", blends[3], none, sigmoid));
  } else {
    first_values = values;
    // llama.cpp asks for these in every block.
    for (const char* unused : {"time_mix_v0.", "time_mix_v1.", "time_mix_v2."}) block.pass_over(unused);
  }
  const Value keys = square_projection(block, "time_mix_key", blends[2]);
  const Value rates = low_rank(block, "time_mix_a", "time_mix_a0", blends[4], none, sigmoid);
  const Value weakening =
      multiply(block, subtract(block, multiply(block, keys, rates), keys), by_column("time_mix_k_a"));
  const KeyValueScan scan{
      .queries = square_projection(block, "time_mix_receptance", blends[0]),
      .keys = add(block, keys, weakening),
      .values = values,
      .steps = multiply(block, low_rank(block, "time_mix_w", "time_mix_w0", blends[1], tanh, sigmoid), most_step),
      .erased = multiply(block, keys, by_column("time_mix_k_k")),
      .rates = rates,
      .heads = count_heads(block, width)};
  const Value own = own_part(block, scan, by_column("time_mix_r_k"));
  const Value normed = normalize_heads(block, block.recorder().add(scan), scan.heads, own);
  const Value gate = low_rank(block, "time_mix_g", "", blends[5], sigmoid, none);
  return project_back(block, "time_mix_output", multiply(block, normed, gate), residual);
}

Value channel_mix(const Scope& block, Value input, Value residual) {
  const Value wide = project(block, "channel_mix_key", block.wanted_rows(shift(block, input, "channel_mix_lerp_k")),
                             Activation::squared_relu);
  if (!block.has("channel_mix_receptance.weight"))
    return project_back(block, "channel_mix_value", wide, block.wanted_rows(residual));
  const Value gate =
      square_projection(block, "channel_mix_receptance", block.wanted_rows(shift(block, input, "channel_mix_lerp_r")),
                        Activation::sigmoid);
  const Value gated = multiply(block, project_back(block, "channel_mix_value", wide, {}), gate);
  return add(block, gated, block.wanted_rows(residual));
}

}  // namespace puna
