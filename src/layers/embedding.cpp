#include "layers/embedding.h"

#include "base/error.h"
#include "layers/arithmetic.h"
#include "layers/linear.h"
#include "layers/pooling.h"

namespace puna {
namespace {

/// A vocabulary has a token for each row, so that every token can be read and every logit has a spelling.
Weight token_table(const Scope& model) {
  constexpr std::string_view name = "token_embd.weight";
  const size_t rows = model.peek(name).rows();
  const auto* tokens = model.metadata().find_strings("tokenizer.ggml.tokens");
  if (tokens != nullptr && tokens->size() != rows) {
    fail("tensor {} should have a row for each of the {} tokens, but has {}", name, tokens->size(), rows);
  }
  return model.weight(name, {rows, model.settings().count("embedding_length")});
}

}  // namespace

Value embed_tokens(const Scope& model, float scale) {
  Recorder& recorder = model.recorder();
  return recorder.add(Embed{.ids = recorder.tokens(), .table = token_table(model), .scale = scale});
}

Value add_position_embeddings(const Scope& model, Value hidden) {
  const size_t positions = model.settings().count("context_length");
  const Weight table = model.weight("position_embd.weight", {positions, hidden.width});
  if (model.context() > positions) {
    fail("the model has positions for {} tokens, so the context cannot be {}", positions, model.context());
  }
  Recorder& recorder = model.recorder();
  return add(model, hidden, recorder.add(Embed{.ids = recorder.positions(), .table = table}));
}

Value add_segment_embeddings(const Scope& model, Value hidden) {
  constexpr std::string_view name = "token_types.weight";
  if (!model.has(name)) return hidden;
  Recorder& recorder = model.recorder();
  const Weight table = model.weight(name, {model.peek(name).rows(), hidden.width});
  return add(model, hidden, recorder.add(Embed{.ids = recorder.segments(), .table = table}));
}

Value project_embeddings(const Scope& model, Value hidden) {
  for (const std::string name : {"dense_2", "dense_3"}) {
    if (model.has(name + ".weight")) hidden = project(model, name, hidden);
  }
  return hidden;
}

void output_embeddings(const Scope& model, Value hidden) {
  Recorder& recorder = model.recorder();
  recorder.output("embeddings", project_embeddings(model, hidden));
  if (model.has("cls.weight")) hidden = project(model, "cls", hidden, Activation::tanh);
  if (model.has("cls.output.weight")) recorder.output("scores", project(model, "cls.output", hidden));
}

void output_logits(const Scope& model, Value hidden, float scale) {
  output_embeddings(model, hidden);
  if (read_pooling(model.settings()) != Pooling::none) return model.pass_over("output.weight");
  model.recorder().output("logits", project_logits(model, hidden, scale));
}

Value project_logits(const Scope& model, Value hidden, float scale) {
  const Weight table = token_table(model);
  const Weight head = model.optional_weight("output.weight", table->shape);
  Recorder& recorder = model.recorder();
  Value logits =
      recorder.project(multiply(model, hidden, scale),
                       {.weight = head ? head : table, .bias = model.optional_weight("output.bias", {table->rows()})});
  if (const auto cap = model.settings().find_positive("final_logit_softcapping")) {
    logits = recorder.add(SoftCap{.input = logits, .cap = *cap});
  }
  return logits;
}

}  // namespace puna
