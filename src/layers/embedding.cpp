#include "layers/embedding.h"

#include "base/error.h"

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
  const Value embedded = recorder.add(Embed{.ids = recorder.positions(), .table = table});
  return recorder.add(Combine{.left = hidden, .right = embedded});
}

void output_logits(const Scope& model, Value hidden) {
  const Weight table = token_table(model);
  const Weight head = model.optional_weight("output.weight", table->shape);
  Recorder& recorder = model.recorder();
  Value logits = recorder.project(
      hidden, {.weight = head ? head : table, .bias = model.optional_weight("output.bias", {table->rows()})});
  if (const auto cap = model.settings().find_positive("final_logit_softcapping")) {
    logits = recorder.add(SoftCap{.input = logits, .cap = *cap});
  }
  recorder.output("logits", logits);
}

}  // namespace puna
