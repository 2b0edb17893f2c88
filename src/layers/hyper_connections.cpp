#include "layers/hyper_connections.h"

#include <numeric>

#include "formats/transforms.h"
#include "layers/arithmetic.h"
#include "layers/norm.h"

namespace puna {
namespace {

size_t count_residuals(const Scope& scope) { return scope.settings().count("hyper_connection.count", {.most = 64}); }
float read_epsilon(const Scope& scope) { return scope.settings().positive("hyper_connection.epsilon"); }

/// The shares that a layer reads, then any that it writes, and then any logits of the mixing.
std::vector<Value> project_shares(const Scope& scope, const std::string& name, Value residuals, size_t parts) {
  const size_t count = count_residuals(scope);
  std::vector<size_t> widths = {count, count, count * count};
  widths.resize(parts);
  const size_t total = std::reduce(widths.begin(), widths.end());
  const Weight matrix = scope.weight(name + "_fn.weight", {total, residuals.width});
  const Weight bases = scope.weight(name + "_base.weight", {total});
  const std::vector<float> scales = scope.weight(name + "_scale.weight", {parts})->to_floats();
  Recorder& recorder = scope.recorder();
  Linear linear{
      recorder.add(Norm{.input = residuals, .weight = ones(scope, residuals.width), .epsilon = rms_epsilon(scope)})};
  for (size_t part = 0; part < parts; ++part) {
    Tensor rows = slice_rows(*matrix, part * count, widths[part]);
    rows.multipliers = {scales[part] * matrix->multiplier(0)};
    linear.projections.push_back(
        {.weight = std::make_shared<const Tensor>(std::move(rows)),
         .bias = std::make_shared<const Tensor>(slice_rows(*bases, part * count, widths[part])),
         .activation = part < 2 ? Activation::sigmoid : Activation::none});
  }
  return recorder.add(linear);
}

Value read_mixture(const Scope& scope, Value residuals, Value shares) {
  return scope.recorder().add(
      Blend{.input = residuals, .runs = shares.width, .shares = shares, .offset = read_epsilon(scope)});
}

}  // namespace

Value spread_residuals(const Scope& model, Value hidden) {
  return join(model, std::vector(count_residuals(model), hidden));
}

Value hyper_connected(const Scope& block, const std::string& name, Value residuals,
                      const std::function<Value(Value)>& layer) {
  const Settings& settings = block.settings();
  Recorder& recorder = block.recorder();
  const size_t rounds =
      settings.count("hyper_connection.sinkhorn_iterations", {.fallback = 0, .least = 0, .most = 1000});
  const std::vector<Value> shares = project_shares(block, name, residuals, rounds > 0 ? 3 : 2);
  const Value result = layer(read_mixture(block, residuals, shares[0]));
  residuals = block.wanted_rows(residuals);
  if (rounds > 0) {
    const size_t count = count_residuals(block);
    const Value mixing = recorder.add(Sinkhorn{block.wanted_rows(shares[2]), count, rounds, read_epsilon(block)});
    residuals = recorder.add(Blend{.input = residuals, .runs = count, .shares = mixing});
  }
  return recorder.add(Blend{.input = result,
                            .shares = block.wanted_rows(shares[1]),
                            .scale = settings.positive("hyper_connection.magnitude", 2),
                            .offset = rounds > 0 ? 0 : read_epsilon(block),
                            .residual = residuals});
}

Value gather_residuals(const Scope& model, Value residuals) {
  return read_mixture(model, residuals, project_shares(model, "output_hc", residuals, 1)[0]);
}

}  // namespace puna
