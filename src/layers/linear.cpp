#include "layers/linear.h"

#include <numeric>

#include "formats/transforms.h"

namespace puna {
namespace {

Weight rows_of(const Weight& whole, size_t groups, size_t first, size_t count) {
  Tensor part = slice_groups(*whole, groups, first, count);
  part.updates = whole->updates;
  for (LowRankUpdate& update : part.updates) update.up = rows_of(update.up, groups, first, count);
  return part_of(whole, std::move(part));
}

}  // namespace

Projection load_projection(const Scope& scope, const std::string& name, size_t input_width, size_t output_width,
                           Activation activation) {
  return {.weight = scope.weight(name + ".weight", {output_width, input_width}),
          .bias = scope.optional_weight(name + ".bias", {output_width}),
          .activation = activation};
}

Value project(const Scope& scope, const std::string& name, Value input, Activation activation) {
  return scope.recorder().project(
      input, load_projection(scope, name, input.width, scope.peek(name + ".weight").rows(), activation));
}

Weight load_heads(const Scope& scope, std::string_view name, size_t heads, size_t rows, size_t columns) {
  if (scope.peek(name).shape.size() != 2) return scope.weight(name, {heads, rows, columns});
  const Weight stacked = scope.weight(name, {heads * rows, columns});
  Tensor each = reshape(*stacked, {heads, rows, columns});
  each.multipliers = std::vector(heads, stacked->multiplier(0));
  return std::make_shared<const Tensor>(std::move(each));
}

Value low_rank_update(const Scope& block, const std::string& name, Value input, size_t output_width) {
  if (!block.has(name + "_lora_a.weight")) return {};
  const Value narrow = project(block, name + "_lora_a", input);
  return block.recorder().project(narrow, load_projection(block, name + "_lora_b", narrow.width, output_width));
}

Weight part_of(const Weight& whole, Tensor part) {
  part.multipliers = whole->multipliers;
  return std::make_shared<const Tensor>(std::move(part));
}

std::vector<Projection> load_fused_projections(const Scope& scope, const std::string& name, size_t input_width,
                                               std::span<const size_t> output_widths, size_t groups) {
  const Projection whole =
      load_projection(scope, name, input_width, groups * std::reduce(output_widths.begin(), output_widths.end()));
  std::vector<Projection> parts;
  size_t first = 0;
  for (const size_t width : output_widths) {
    parts.push_back({.weight = rows_of(whole.weight, groups, first, width),
                     .bias = whole.bias ? rows_of(whole.bias, groups, first, width) : nullptr});
    first += width;
  }
  return parts;
}

Value project_back(const Scope& scope, const std::string& name, Value input, Value residual) {
  Projection projection = load_projection(scope, name, input.width, scope.settings().count("embedding_length"));
  projection.residual = residual;
  return scope.recorder().project(input, std::move(projection));
}

}  // namespace puna
