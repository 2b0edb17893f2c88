#include "layers/linear.h"

#include <numeric>

#include "formats/transforms.h"

namespace puna {

Projection load_projection(const Scope& scope, const std::string& name, size_t input_width, size_t output_width) {
  return {.weight = scope.weight(name + ".weight", {output_width, input_width}),
          .bias = scope.optional_weight(name + ".bias", {output_width})};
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
    const auto part = [&](const Weight& weight) {
      return weight ? part_of(weight, slice_groups(*weight, groups, first, width)) : nullptr;
    };
    parts.push_back({.weight = part(whole.weight), .bias = part(whole.bias)});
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
