// gpt-oss: experts with biases and bounded gates, a sink for each head, and a window in every other block.

#include "base/error.h"
#include "formats/transforms.h"
#include "layers/layers.h"
#include "models/architecture.h"
#include "models/import_experts.h"
#include "models/import_parts.h"
#include "models/import_rope.h"

namespace puna::architectures {
namespace {

constexpr size_t period = 2;
constexpr YarnHabits yarn = {.rounds_range = false};

void record(const Scope& model) {
  const Rope rope = scaled_rope(model, RopePairs::halves, yarn);
  Value hidden = embed_tokens(model);
  for (const Scope& block : model.blocks()) {
    hidden = attention(block, rms_norm(block, "attn_norm", hidden),
                       {.rope = rope, .window = sliding_window(block, period), .has_sinks = true, .residual = hidden});
    hidden = mixture_of_experts(block, rms_norm(block, "post_attention_norm", hidden),
                                {.activation = Activation::bounded_gate, .residual = hidden}, {});
  }
  output_logits(model, rms_norm(model, "output_norm", hidden));
}

/// Floats are saved with a row for each input, and MXFP4 the usual way.
Tensor take_matrices(Import& folder, const std::string& name) {
  const Tensor tensor = folder.take(name);
  return tensor.type->is_float() ? transpose_each(tensor) : tensor;
}

/// The gate's rows alternate with the up's.
void add_alternating(Import& folder, size_t block, std::string_view kind, const Tensor& both) {
  if (both.shape.size() < 2 || both.shape[1] % 2 != 0 || both.elements() == 0)
    fail("tensor {} should hold pairs of rows for each expert, but has the shape {}", quote(both.name),
         format_shape(both.shape));
  Shape flat(both.shape.begin() + 1, both.shape.end());
  flat[0] *= both.shape[0];
  Shape half = both.shape;
  half[1] /= 2;
  for (const size_t side : {0, 1}) {
    folder.add(fmt::format("blk.{}.ffn_{}_exps.{}", block, side == 0 ? "gate" : "up", kind),
               reshape(slice_groups(reshape(both, flat), flat[0] / 2, side, 1), half));
  }
}

void import_folder(Import& folder) {
  const Settings& config = folder.config();
  folder.assume(R"({"rope_theta": 150000, "head_dim": 64, "rms_norm_eps": 1e-5, "sliding_window": 128})");
  config.allow_only("swiglu_limit", {"7"});
  config.allow_only("swiglu_alpha", {"1.702"});
  folder.rename({{"layers.#.self_attn.sinks", "blk.#.attn_sinks.weight"},
                 {"layers.#.mlp.router", "blk.#.ffn_gate_inp"},
                 {"layers.#.mlp.experts.down_proj_bias", "blk.#.ffn_down_exps.bias"}});
  import_decoder(folder, {.second_norm = "post_attention_norm"});
  import_rope(folder, {.yarn = yarn});
  import_window(folder, [](size_t block) { return slides_at_period(block, period); });
  for (size_t block = 0; block < count_blocks(folder); ++block) {
    const std::string from = with_number("layers.#.mlp.experts.", block);
    add_alternating(folder, block, "weight", take_matrices(folder, from + "gate_up_proj"));
    add_alternating(folder, block, "bias", folder.take(from + "gate_up_proj_bias"));
    folder.add(with_number("blk.#.ffn_down_exps.weight", block), take_matrices(folder, from + "down_proj"));
  }
  import_experts(folder);
}

}  // namespace

extern const Architecture gpt_oss{
    .name = "gpt-oss", .model_types = {"gpt_oss"}, .import_folder = import_folder, .record = record};

}  // namespace puna::architectures
