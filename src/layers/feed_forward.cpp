#include "layers/feed_forward.h"

#include <array>

#include "layers/arithmetic.h"
#include "layers/linear.h"

namespace puna {

Value widen(const Scope& block, Value input, size_t width, const FeedForwardOptions& options,
            const std::string& ending) {
  Recorder& recorder = block.recorder();
  const auto load = [&](const std::string& name) { return load_projection(block, name + ending, input.width, width); };
  std::vector<Projection> parts =
      options.gate == Gate::none ? std::vector{load("ffn_up")}
      : options.gate == Gate::apart
          ? std::vector{load("ffn_gate"), load("ffn_up")}
          : load_fused_projections(block, "ffn_up" + ending, input.width, std::array{width, width});
  if (parts.size() == 2 && !parts[0].bias && !parts[1].bias)
    return recorder.add(GatedLinear{input, parts[0].weight, parts[1].weight, options.activation});
  parts[0].activation = options.activation;
  const std::vector<Value> wide = recorder.add(Linear{input, parts});
  return wide.size() == 1 ? wide[0] : multiply(block, wide[0], wide[1]);
}

Value feed_forward(const Scope& block, Value input, const FeedForwardOptions& options) {
  return project_back(block, "ffn_down", widen(block, input, block.count("feed_forward_length"), options, ""),
                      options.residual);
}

}  // namespace puna
