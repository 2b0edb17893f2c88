#include "layers/vision.h"
#include <algorithm>

#include <cmath>

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"
#include "layers/rope.h"
#include "media/image.h"

namespace puna {
namespace {

Value clamp(const Scope& scope, const std::string& start, Value input) {
  if (!scope.has(start + "_min")) return input;
  const auto bound = [&](const char* ending) { return scope.weight(start + ending, {1})->to_floats()[0]; };
  return scope.recorder().add(Clamp{input, bound("_min"), bound("_max")});
}

Value attend(const Scope& block, Value input, const VisionBlock& form, Value residual) {
  Recorder& recorder = block.recorder();
  const size_t width = input.width;
  const auto load = [&](const char* name) { return load_projection(block, name, width, width); };
  const std::vector<Value> parts =
      recorder.add(Linear{input, block.has("attn_qkv.weight")
                                     ? load_fused_projections(block, "attn_qkv", width, std::array{width, width, width})
                                     : std::vector{load("attn_q"), load("attn_k"), load("attn_v")}});
  const Value queries = recorder.add(StoreKeys{.queries = parts[0],
                                               .keys = parts[1],
                                               .values = parts[2],
                                               .angles = form.angles,
                                               .pairs = RopePairs::halves,
                                               .stream = form.stream});
  const Value attended = recorder.add(
      Attention{.queries = queries,
                .scale = 1 / std::sqrt(static_cast<float>(form.stream.shape.key_size)),
                .stream = form.is_within_windows ? recorder.seen_from(form.stream, "window_places") : form.stream});
  return project_back(block, "attn_out", attended, residual);
}

Value feed(const Scope& block, Value input, Activation activation, Value residual) {
  // Older files have the two matrices under each other's names.
  const bool is_swapped = block.peek("ffn_up.weight").columns() != input.width;
  const auto [up, down] = is_swapped ? std::pair("ffn_down", "ffn_up") : std::pair("ffn_up", "ffn_down");
  const Value wide = block.has("ffn_gate.weight")
                         ? multiply(block, project(block, "ffn_gate", input, activation), project(block, up, input))
                         : project(block, up, input, activation);
  return project_back(block, down, wide, residual);
}

}  // namespace

Value embed_patches(const Scope& encoder) {
  const size_t side = encoder.count("patch_size");
  const size_t width = encoder.count("embedding_length");
  const Shape stored = {width, image_channels, side, side};
  const Weight first = encoder.weight("patch_embd.weight", stored);
  const Shape flat = {width, first->elements() / width};
  Weight matrix = std::make_shared<const Tensor>(reshape(*first, flat));
  if (const Weight second = encoder.optional_weight("patch_embd.weight.1", stored)) {
    // An image is both frames.
    std::vector<float> sum = first->to_floats();
    std::ranges::transform(sum, second->to_floats(), sum.begin(), std::plus());
    matrix = encoder.constant("patch_embd.weight", flat, sum);
  }
  Recorder& recorder = encoder.recorder();
  return recorder.project(recorder.input("patches", Rows::tokens, flat[1]),
                          {.weight = matrix, .bias = encoder.optional_weight("patch_embd.bias", {width})});
}

Value add_stretched_positions(const Scope& encoder, Value hidden) {
  constexpr std::string_view name = "position_embd.weight";
  const auto side = static_cast<size_t>(std::sqrt(encoder.peek(name).rows()));
  const Weight table = encoder.weight(name, {side * side, hidden.width});
  Recorder& recorder = encoder.recorder();
  for (size_t corner = 0; corner < 4; ++corner) {
    const auto input = [&](const char* what) {
      return recorder.input(fmt::format("{}.{}", what, corner), Rows::tokens, 1);
    };
    const Value entry = recorder.add(Embed{.ids = input("corners"), .table = table});
    hidden = add(encoder, hidden, multiply(encoder, entry, input("corner_shares")));
  }
  return hidden;
}

Value patch_rows(const Scope& encoder) { return encoder.recorder().input("patch_rows", Rows::tokens, 1); }
Value patch_columns(const Scope& encoder) { return encoder.recorder().input("patch_columns", Rows::tokens, 1); }

Value grid_angles(const Scope& encoder, Value first, Value second, size_t head_size, double base) {
  if (head_size % 4 != 0) fail("a head should have a multiple of 4 columns, but has {}", head_size);
  std::vector<double> frequencies;
  std::vector<size_t> axes;
  for (const size_t axis : {0, 1}) {
    std::ranges::copy(rope_frequencies(head_size / 2, base), std::back_inserter(frequencies));
    axes.resize(frequencies.size(), axis);
  }
  return record_axial_angles(encoder, std::array{first, second}, axes, frequencies);
}

Value project_within_bounds(const Scope& scope, const std::string& name, Value input, Projection projection) {
  const Value product = scope.recorder().project(clamp(scope, name + ".input", input), std::move(projection));
  return clamp(scope, name + ".output", product);
}

Stream declare_patch_stream(const Scope& encoder, size_t key_heads, size_t head_size) {
  if (head_size == 0 || head_size > most_head_columns)
    fail("a head should have 1 to {} columns, but has {}", most_head_columns, head_size);
  return encoder.recorder().stream({.key_heads = key_heads, .key_size = head_size, .value_size = head_size});
}

Value vision_norm(const Scope& scope, const std::string& name, Value input, NormKind kind, Value residual) {
  return scope.recorder().add(
      Norm{.input = input,
           .kind = kind,
           .weight = scope.weight(name + ".weight", {input.width}),
           .bias = kind == NormKind::layer ? scope.weight(name + ".bias", {input.width}) : nullptr,
           .epsilon = scope.settings().positive("attention.layer_norm_epsilon"),
           .residual = residual});
}

Value vision_block(const Scope& block, Value hidden, const VisionBlock& form) {
  hidden = attend(block, vision_norm(block, "ln1", hidden, form.norms), form, hidden);
  return feed(block, vision_norm(block, "ln2", hidden, form.norms), form.activation, hidden);
}

std::vector<Value> gather_patches(const Scope& encoder, Value hidden, size_t merged_side) {
  Recorder& recorder = encoder.recorder();
  std::vector<Value> members(merged_side * merged_side);
  for (size_t member = 0; member < members.size(); ++member)
    members[member] =
        recorder.add(SelectRows{hidden, recorder.input(fmt::format("members.{}", member), Rows::outputs, 1)});
  return members;
}

Value pool_patches(const Scope& encoder, Value hidden, size_t merged_side, float scale) {
  Value sum;
  for (const Value& member : gather_patches(encoder, hidden, merged_side))
    sum = sum ? add(encoder, sum, member) : member;
  return multiply(encoder, sum, scale);
}

}  // namespace puna
