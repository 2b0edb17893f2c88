#include "layers/norm.h"

#include "formats/transforms.h"

namespace puna {

float rms_epsilon(const Scope& scope) { return scope.settings().positive("attention.layer_norm_rms_epsilon"); }

Value rms_norm(const Scope& scope, const std::string& name, Value input, Value residual) {
  return scope.recorder().add(Norm{.input = input,
                                   .weight = scope.weight(name + ".weight", {input.width}),
                                   .epsilon = rms_epsilon(scope),
                                   .residual = residual});
}

Weight ones(const Scope& scope, size_t size) { return scope.constant("ones", {size}, std::vector(size, 1.0F)); }

Value head_norm(const Scope& scope, const std::string& name, Value input, size_t heads) {
  const size_t size = input.width / heads;
  const Weight one = name.empty() ? ones(scope, size) : scope.weight(name + ".weight", {size});
  return scope.recorder().add(Norm{.input = input,
                                   .weight = std::make_shared<const Tensor>(stack(std::vector(heads, *one))),
                                   .epsilon = rms_epsilon(scope),
                                   .groups = heads});
}

Value layer_norm(const Scope& scope, const std::string& name, Value input, bool is_shifted) {
  return scope.recorder().add(Norm{.input = input,
                                   .kind = NormKind::layer,
                                   .weight = scope.weight(name + ".weight", {input.width}),
                                   .bias = is_shifted ? scope.weight(name + ".bias", {input.width}) : nullptr,
                                   .epsilon = scope.settings().positive("attention.layer_norm_epsilon")});
}

}  // namespace puna
