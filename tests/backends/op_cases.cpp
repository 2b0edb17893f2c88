// Sizes are awkward on purpose: they leave a tail in every vector, panel, tile and page.
#include <algorithm>
#include <cmath>

#include "backends/op_harness.h"

namespace puna::testing {
namespace {

// A tolerance is the largest error among thousands of outputs, over their root mean square, so about five times the
// relative error of one rounding.
constexpr double single = 1e-5;
constexpr double half = 6 * 0x1p-11;
constexpr double brain_float = 4 * 0x1p-9;
/// Inputs of 8 bits: a step is 1/127 of a block's largest value, which is about three deviations.
constexpr double byte = 5 * 3.0 / 127 / 3.46;

/// A GPU rounds three things to halves: the inputs, the scales and the weights. Their errors add as squares.
constexpr double halves = 1.73 * half;

Tolerance tolerance_for(const TensorType& type) {
  return {type.is_quantized() ? byte : &type == &types::bf16 ? brain_float : single, halves};
}

void add_matrix_cases(std::vector<OpCase>& cases, const TensorType& type) {
  const std::string suffix = "_" + std::string(type.name);
  const size_t width = type.is_float() ? 75 : 3 * type.block_size;
  cases.push_back({"linear" + suffix, tolerance_for(type), [&type, width](OpHarness& test) {
                     const Value input = test.random_input(width);
                     const Projection plain{.weight = test.random_weight(type, {67, width})};
                     const Projection fused{.weight = test.random_weight(type, {9, width}),
                                            .bias = test.uniform_weight({9}, -1, 1),
                                            .activation = Activation::gelu_tanh,
                                            .residual = test.random_input(9)};
                     for (const Value& output : test.recorder.add(Linear{input, {plain, fused}})) test.expect(output);
                   }});
  // A table is read from the file when it is only a table, and from its panels when it is the head too.
  cases.push_back({"embed" + suffix, {single}, [&type, width](OpHarness& test) {
                     const Weight tied = test.random_weight(type, {37, width});
                     test.recorder.project(test.random_input(width), {.weight = tied});
                     for (const Weight& table : {tied, test.random_weight(type, {37, width})}) {
                       test.expect(test.recorder.add(Embed{.ids = test.recorder.tokens(), .table = table, .scale = 3}));
                     }
                   }});
}

/// A product of two outputs has the errors of both, and outliers far above its root mean square.
constexpr double gated = 6;

OpCase gated_case(const TensorType& gate, const TensorType& up, Activation activation) {
  return {"gated_" + std::string(gate.name) + "_" + std::string(up.name),
          std::ranges::max(tolerance_for(gate), tolerance_for(up), {}, &Tolerance::cpu) * gated,
          [&gate, &up, activation](OpHarness& test) {
            test.expect(test.recorder.add(GatedLinear{test.random_input(256), test.random_weight(gate, {41, 256}),
                                                      test.random_weight(up, {41, 256}), activation}));
          }};
}

OpCase experts_case(const TensorType& type, size_t width, size_t hidden, bool normalize) {
  return {"experts_" + std::string(type.name), tolerance_for(type) * gated, [=, &type](OpHarness& test) {
            const Route route =
                test.recorder.add(Route{.logits = test.random_input(5), .count = 3, .normalize = normalize});
            test.expect(test.recorder.add(Experts{.input = test.random_input(width),
                                                  .choices = route.choices,
                                                  .shares = route.shares,
                                                  .gate = test.random_weight(type, {5, hidden, width}),
                                                  .up = test.random_weight(type, {5, hidden, width}),
                                                  .down = test.random_weight(type, {5, width, hidden}),
                                                  .residual = normalize ? test.random_input(width, 0.3F) : Value{}}));
          }};
}

/// Inputs are large enough to reach the bounds of a gate.
OpCase biased_experts_case(const std::string& name, bool is_gated, Activation activation) {
  return {
      "experts_" + name, tolerance_for(types::f16) * gated, [=](OpHarness& test) {
        const Route route = test.recorder.add(Route{.logits = test.random_input(5), .count = 2});
        test.expect(test.recorder.add(Experts{.input = test.random_input(45, 5),
                                              .choices = route.choices,
                                              .shares = route.shares,
                                              .gate = is_gated ? test.random_weight(types::f16, {5, 37, 45}) : nullptr,
                                              .up = test.random_weight(types::f16, {5, 37, 45}),
                                              .down = test.random_weight(types::f16, {5, 45, 37}),
                                              .gate_bias = is_gated ? test.uniform_weight({5, 37}, -2, 2) : nullptr,
                                              .up_bias = test.uniform_weight({5, 37}, -2, 2),
                                              .down_bias = test.uniform_weight({5, 45}, -9, 9),
                                              .activation = activation}));
      }};
}

/// The matrices hold `held` of seven experts, so that many rows choose none of them. A router never gives -1, so the
/// op is appended past the recorder's checks.
OpCase some_experts_case(const std::string& name, const TensorType& gate_type, const TensorType& type, size_t first,
                         size_t held) {
  const auto record = [=, &gate_type, &type](OpHarness& test) {
    Experts op{.input = test.random_input(64),
               .choices = test.choices_input(3, 7),
               .shares = test.random_input(3, 0.5F),
               .gate = test.random_weight(gate_type, {held, 32, 64}),
               .up = test.random_weight(type, {held, 32, 64}),
               .down = test.random_weight(type, {held, 64, 32}),
               .gate_bias = test.uniform_weight({held, 32}, -1, 1),
               .up_bias = test.uniform_weight({held, 32}, -1, 1),
               .down_bias = test.uniform_weight({held, 64}, -2, 2),
               .residual = first > 0 ? test.random_input(64) : Value(),
               .first_expert = first};
    Program program = std::move(test.recorder).finish();
    op.output = program.new_value(Rows::tokens, 64);
    program.ops.emplace_back(op);
    test.recorder = Recorder(OpHarness::context, std::move(program));
    test.expect(op.output);
  };
  return {"experts_" + name, tolerance_for(type) * gated, record};
}

OpCase head_linear_case(const TensorType& type, size_t size) {
  return {"head_linear_" + std::string(type.name), tolerance_for(type), [&type, size](OpHarness& test) {
            test.expect(
                test.recorder.add(HeadLinear{test.random_input(3 * size), test.random_weight(type, {3, 37, size})}));
          }};
}

void record_routes(OpHarness& test) {
  for (const RouteScores scores : {RouteScores::softmax, RouteScores::sigmoid, RouteScores::root_of_softplus}) {
    for (const size_t groups : {1, 5}) {
      for (const bool normalize : {false, true}) {
        const bool has_bias = scores != RouteScores::softmax && normalize;
        const Route route{
            .logits = test.random_input(45),
            .count = 4,
            .normalize = normalize,
            .scores = scores,
            .bias = has_bias ? test.uniform_weight({45}, -0.3F, 0.3F) : nullptr,
            .groups = groups,
            .used_groups = (groups + 2) / 3,
            .scale = 2.5F,
            .given = scores == RouteScores::root_of_softplus && groups == 1 ? test.random_input(4, 30) : Value()};
        test.expect(test.recorder.add(route).shares);
      }
    }
  }
}

/// They are far from 1 and from each other, so that one left out or misplaced shows.
void record_multipliers(OpHarness& test) {
  const auto weight = [&](Shape shape, std::vector<float> multipliers) {
    Tensor tensor = *test.random_weight(types::f16, std::move(shape));
    tensor.multipliers = std::move(multipliers);
    return std::make_shared<const Tensor>(std::move(tensor));
  };
  const Value input = test.random_input(20);
  const Weight tied = weight({37, 20}, {2});
  test.expect(test.recorder.project(input, {.weight = tied, .bias = test.uniform_weight({37}, -1, 1)}));
  for (const Weight& table : {tied, weight({37, 20}, {3})})
    test.expect(test.recorder.add(Embed{.ids = test.recorder.tokens(), .table = table}));
  const Route route = test.recorder.add(Route{.logits = test.random_input(3), .count = 2});
  test.expect(test.recorder.add(Experts{.input = input,
                                        .choices = route.choices,
                                        .shares = route.shares,
                                        .gate = weight({3, 9, 20}, {2, 0.5F, -1}),
                                        .up = weight({3, 9, 20}, {0.3F, 2, 1.5F}),
                                        .down = weight({3, 20, 9}, {3, -2, 0.7F})}));
}

struct AttentionShape {
  size_t group;
  StreamShape stream;
  size_t rotated_pairs;
  RopePairs pairs;
  bool has_norms;
  float cap = 0;
  bool has_sinks = false;
  bool is_shared = false;  // a second layer attends to the same keys
};

OpCase attention_case(const std::string& name, const AttentionShape& shape) {
  const auto record = [shape](OpHarness& test) {
    const StreamShape& sizes = shape.stream;
    StoreKeys store{.queries = test.random_input(shape.group * sizes.key_heads * sizes.key_size),
                    .keys = test.random_input(sizes.key_heads * sizes.key_size),
                    .values = test.random_input(sizes.key_heads * sizes.value_size),
                    .epsilon = 1e-3F,
                    .pairs = shape.pairs,
                    .stream = test.recorder.stream(sizes)};
    if (shape.has_norms) {
      store.query_norm = test.uniform_weight({sizes.key_size}, 0.5F, 1.5F);
      store.key_norm = test.uniform_weight({sizes.key_size}, 0.5F, 1.5F);
    }
    RopeAngles angles{.positions = test.recorder.positions(), .magnitude = 1.1F};
    for (size_t pair = 0; pair < shape.rotated_pairs; ++pair)
      angles.frequencies.push_back(std::pow(0.7F, static_cast<float>(pair)));
    if (shape.rotated_pairs > 0) store.angles = test.recorder.add(angles);
    const float scale = 1 / std::sqrt(static_cast<float>(sizes.key_size));
    const Weight sinks = shape.has_sinks ? test.uniform_weight({shape.group * sizes.key_heads}, -1, 3) : nullptr;
    const auto attend = [&] {
      test.expect(test.recorder.add(Attention{test.recorder.add(store), scale, shape.cap, sinks, store.stream}));
    };
    attend();
    store.queries = test.random_input(store.queries.width);
    store.keys = store.values = {};
    if (shape.is_shared) attend();
  };
  // A mean of many values is several times smaller than the first tokens' outputs, which have the largest errors.
  return {"attention_" + name, {4 * half}, record, true};
}

/// Whole numbers give both devices the same merits, and many ties.
OpCase sparse_case(size_t count, CacheType type) {
  const auto record = [=](OpHarness& test) {
    Recorder& recorder = test.recorder;
    const Stream index = recorder.stream({.key_heads = 1, .key_size = 37});
    const Value asked =
        recorder.add(StoreKeys{.queries = test.whole_input(19 * 37), .keys = test.whole_input(37), .stream = index});
    const Value chosen = recorder.add(ChooseKeys{asked, test.whole_input(19), count, index});
    const Stream stream = recorder.stream({.key_heads = 1, .key_size = 45, .value_size = 37, .types = {type, type}});
    const Value queries = recorder.add(StoreKeys{.queries = test.random_input(7 * 45),
                                                 .keys = test.random_input(45),
                                                 .values = test.random_input(37),
                                                 .stream = stream});
    test.expect(recorder.add(Attention{.queries = queries, .scale = 0.15F, .stream = stream, .chosen = chosen}));
  };
  return {"sparse_" + std::to_string(count), {4 * half}, record, true};
}

void record_norms(OpHarness& test) {
  const Weight weight = test.uniform_weight({105}, 0.5F, 1.5F);
  test.expect(test.recorder.add(Norm{.input = test.random_input(105, 30), .weight = weight, .epsilon = 1e-5F}));
  test.expect(test.recorder.add(Norm{.input = test.random_input(105, 0.01F),
                                     .kind = NormKind::layer,
                                     .weight = weight,
                                     .bias = test.uniform_weight({105}, -1, 1),
                                     .epsilon = 1e-4F,
                                     .groups = 3,
                                     .residual = test.random_input(105)}));
}

void record_elementwise(OpHarness& test) {
  for (const float deviation : {1.0F, 100.0F}) {
    const Value input = test.random_input(37, deviation);
    for (const Activation activation :
         {Activation::none, Activation::silu, Activation::gelu, Activation::gelu_tanh, Activation::tanh,
          Activation::sigmoid, Activation::relu, Activation::squared_relu, Activation::exponential}) {
      // The cap brings large outputs back to the size of small ones, so that neither hides the other's errors.
      test.expect(test.recorder.add(SoftCap{test.recorder.add(Activate{input, activation, 0.7F}), 2}));
    }
    test.expect(test.recorder.add(Clamp{input, -0.5F, 1.25F}));
  }
  for (const Arithmetic arithmetic : {Arithmetic::add, Arithmetic::multiply, Arithmetic::subtract}) {
    for (const size_t width : {57, 3, 1})
      test.expect(test.recorder.add(Combine{test.random_input(57), test.random_input(width), arithmetic}));
    test.expect(test.recorder.add(Combine{test.random_input(57), {}, arithmetic, test.uniform_weight({57}, -2, 2)}));
  }
  const Value angles =
      test.recorder.add(RopeAngles{.positions = test.recorder.positions(), .frequencies = {1, -0.5F, 0.1F}, .lag = 3});
  test.expect(test.recorder.add(Rotate{test.random_input(3 * 11), angles, 3}));
  test.expect(test.recorder.add(SelectRows{test.random_input(37), test.recorder.output_rows()}));
  test.expect(
      test.recorder.add(SelectColumns{{{test.random_input(3 * 7), 2, 4}, {test.random_input(3 * 9), 0, 9}}, 3}));
}

void record_convolutions(OpHarness& test) {
  test.expect(test.recorder.add(CausalConvolution{test.random_input(301), test.uniform_weight({301, 4}, -1, 1),
                                                  test.uniform_weight({301}, -1, 1), Activation::silu}));
  test.expect(test.recorder.add(CausalConvolution{test.random_input(5), test.uniform_weight({5, 2}, -1, 1)}));
}

void record_scan(OpHarness& test) {
  test.expect(test.recorder.add(SelectiveScan{.input = test.random_input(4 * 83 + 2 * 2 * 7),
                                              .steps = test.random_input(4),
                                              .step_bias = test.uniform_weight({4}, -1, 1),
                                              .decay = test.uniform_weight({4}, -2, -0.1F),
                                              .skip = test.uniform_weight({4}, -1, 1),
                                              .groups = 2,
                                              .state_size = 7,
                                              .least_step = 0.4F}));
  test.expect(test.recorder.add(SelectiveScan{.input = test.random_input(75 + 2 * 5),
                                              .steps = test.random_input(75, 3),
                                              .step_bias = test.uniform_weight({75}, -1, 1),
                                              .decay = test.uniform_weight({75, 5}, -2, -0.1F),
                                              .skip = test.uniform_weight({75}, -1, 1),
                                              .state_size = 5,
                                              .least_step = 0.1F}));
}

void record_delta_rule(OpHarness& test) {
  for (const auto& [value_size, steps] : {std::pair<size_t, size_t>{5, 4}, {43, 4}, {43, 4 * 37}}) {
    test.expect(
        test.recorder.add(DeltaRule{.input = test.random_input(2 * 2 * 37 + 4 * value_size),
                                    .steps = test.random_input(steps),
                                    .rates = test.recorder.add(Activate{test.random_input(4), Activation::sigmoid}),
                                    .step_bias = test.uniform_weight({steps}, -1, 1),
                                    .decay = test.uniform_weight({4}, -0.5F, -0.01F),
                                    .key_heads = 2,
                                    .key_size = 37,
                                    .is_tiled = value_size == 5}));
  }
}

void record_key_value_scan(OpHarness& test) {
  for (const bool erases : {false, true}) {
    constexpr size_t width = size_t{2} * 75;
    const auto shares = [&] { return test.recorder.add(Activate{test.random_input(width), Activation::sigmoid}); };
    test.expect(test.recorder.add(
        KeyValueScan{test.random_input(width), test.random_input(width), test.random_input(width), shares(),
                     erases ? test.random_input(width) : Value(), erases ? shares() : Value(), 2}));
  }
}

void record_summaries(OpHarness& test) {
  for (const bool overlaps : {false, true}) {
    test.expect(test.recorder.add(
        Summarize{test.random_input(150), test.random_input(150, 3), test.uniform_weight({5, 150}, -1, 1), overlaps}));
  }
}

void record_mixing(OpHarness& test) {
  const Value square = test.recorder.add(Sinkhorn{test.random_input(9, 3), 3, 4, 0.01F});
  test.expect(square);
  test.expect(test.recorder.add(Blend{.input = test.random_input(3 * 37), .runs = 3, .shares = square}));
  test.expect(test.recorder.add(
      Blend{test.random_input(2 * 37), 2, test.random_input(2 * 3), 0.5F, 0.2F, test.random_input(3 * 37)}));
}

/// One key for three tokens, of which a row sees all or those that are chosen; and a key for each token, with a bias.
void record_other_attention(OpHarness& test) {
  Recorder& recorder = test.recorder;
  const auto attend = [&](size_t ratio, Attention op) {
    op.stream = recorder.stream({.key_heads = 1, .key_size = 21, .value_size = 37, .ratio = ratio});
    op.queries = recorder.add(StoreKeys{.queries = test.random_input(3 * 21),
                                        .keys = test.random_input(21),
                                        .values = test.random_input(37),
                                        .stream = op.stream});
    op.scale = 0.2F;
    op = recorder.add_with_totals(op);
    test.expect(op.output);
    test.expect(recorder.add(Activate{.input = op.log_totals, .scale = 0.3F}));
  };
  const Stream index = recorder.stream({.key_heads = 1, .key_size = 37, .ratio = 3});
  const Value asked =
      recorder.add(StoreKeys{.queries = test.whole_input(5 * 37), .keys = test.whole_input(37), .stream = index});
  for (const Value& chosen : {Value(), recorder.add(ChooseKeys{asked, test.whole_input(5), 40, index})})
    attend(3, {.sinks = test.uniform_weight({3}, -1, 2), .chosen = chosen});
  attend(1, {.distance_bias = test.uniform_weight({3, 2 * 40 + 1}, -2, 2)});
}

/// The least floats are often equal. Columns are compared as the tiny floats that their bits spell, so exactly.
void record_largest(OpHarness& test) {
  test.expect(test.recorder.add(Largest{.input = test.random_input(2500), .count = 128}));
  test.expect(test.recorder.add(Largest{.input = test.random_input(2500, 1e-44F), .count = 50}));
  test.expect(test.recorder.add(Largest{.input = test.random_input(7), .count = 7}));
}

}  // namespace

std::vector<OpCase> op_cases() {
  std::vector<OpCase> cases = {
      {"norms", {single}, record_norms},
      {"elementwise", {single}, record_elementwise},
      {"convolutions", {single}, record_convolutions},
      {"multipliers", tolerance_for(types::f16) * gated, record_multipliers},
      {"scan", {single}, record_scan},
      {"delta_rule", {single}, record_delta_rule},
      {"key_value_scan", {single}, record_key_value_scan},
      {"summaries", {single}, record_summaries},
      {"mixing", {single}, record_mixing},
      {"other_attention", {4 * half}, record_other_attention, true},
      {"routes", {single}, record_routes},
      {"largest", {0}, record_largest},
      gated_case(types::f32, types::f16, Activation::gelu_tanh),
      gated_case(types::q4_k, types::q8_0, Activation::silu),
      experts_case(types::f32, 45, 21, false),
      experts_case(types::q5_0, 96, 64, true),
      some_experts_case("from_the_first", types::f16, types::f16, 0, 4),
      some_experts_case("from_the_middle", types::q4_0, types::q8_0, 2, 3),
      some_experts_case("only_the_last", types::q8_0, types::q8_0, 6, 1),
      biased_experts_case("bounded", true, Activation::bounded_gate),
      biased_experts_case("bounded_silu", true, Activation::bounded_silu),
      biased_experts_case("without_gates", false, Activation::squared_relu),
      head_linear_case(types::f16, 21),
      head_linear_case(types::q8_0, 64),
      sparse_case(5, CacheType::f16),
      sparse_case(41, CacheType::q4_0),
      sparse_case(300, CacheType::q8_0),
      attention_case("sinks", {3,
                               {.key_heads = 2, .key_size = 8, .value_size = 8, .window = 45},
                               4,
                               RopePairs::halves,
                               true,
                               0,
                               true,
                               true}),
      attention_case("capped",
                     {2, {.key_heads = 1, .key_size = 20, .value_size = 9}, 4, RopePairs::halves, false, 1.5F, true}),
      attention_case("latent",
                     {1, {.key_heads = 1, .key_size = 300, .value_size = 270}, 4, RopePairs::adjacent, false}),
      attention_case("grouped", {3, {.key_heads = 2, .key_size = 20, .value_size = 40}, 7, RopePairs::adjacent, false}),
      attention_case(
          "windowed",
          {1, {.key_heads = 3, .key_size = 32, .value_size = 32, .window = 45}, 16, RopePairs::halves, true}),
      attention_case("one_key_head",
                     {11, {.key_heads = 1, .key_size = 5, .value_size = 3}, 0, RopePairs::halves, false}),
      attention_case("large_head",
                     {1, {.key_heads = 1, .key_size = 128, .value_size = 100}, 64, RopePairs::halves, true}),
      attention_case("largest_head",
                     {1, {.key_heads = 1, .key_size = 200, .value_size = 256}, 9, RopePairs::halves, true}),
  };
  // Without rotation both devices round the same numbers, so the coarse types need no looser tolerance.
  using enum CacheType;
  for (const CacheTypes types :
       {CacheTypes{bf16, q4_0}, CacheTypes{q8_0, bf16}, CacheTypes{q4_0, q8_0}, CacheTypes{f16, q8_0}}) {
    const auto name = [](CacheType type) { return std::string(cache_type_names.at(static_cast<size_t>(type))); };
    cases.push_back(attention_case(name(types.keys) + "_" + name(types.values),
                                   {2,
                                    {.key_heads = 2, .key_size = 45, .value_size = 37, .window = 300, .types = types},
                                    0,
                                    RopePairs::halves,
                                    false}));
  }
  for (const TensorType* type : tensor_types()) {
    if (type->is_supported()) add_matrix_cases(cases, *type);
  }
  return cases;
}

}  // namespace puna::testing
