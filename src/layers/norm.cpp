#include "layers/norm.h"

namespace puna {

float rms_epsilon(const Scope& scope) { return scope.settings().positive("attention.layer_norm_rms_epsilon"); }

Value rms_norm(const Scope& scope, const std::string& name, Value input, Value residual) {
  return scope.recorder().add(Norm{.input = input,
                                   .weight = scope.weight(name + ".weight", {input.width}),
                                   .epsilon = rms_epsilon(scope),
                                   .residual = residual});
}

Value layer_norm(const Scope& scope, const std::string& name, Value input) {
  return scope.recorder().add(Norm{.input = input,
                                   .kind = NormKind::layer,
                                   .weight = scope.weight(name + ".weight", {input.width}),
                                   .bias = scope.weight(name + ".bias", {input.width}),
                                   .epsilon = scope.settings().positive("attention.layer_norm_epsilon")});
}

}  // namespace puna
