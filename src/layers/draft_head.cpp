#include "layers/draft_head.h"

#include "layers/arithmetic.h"
#include "layers/embedding.h"
#include "layers/linear.h"
#include "layers/norm.h"

namespace puna {

Value start_head(const Scope& model, const Scope& head, Value hidden) {
  Recorder& recorder = model.recorder();
  recorder.output("hidden", hidden);
  recorder.set_stage(Stage::head);
  const Value next = rms_norm(head, "nextn.enorm", embed_tokens(model));
  std::vector<Value> residuals(hidden.width / next.width);
  const Value last =
      head_norm(head, "nextn.hnorm", recorder.input("hidden", Rows::tokens, hidden.width), residuals.size());
  for (size_t index = 0; index < residuals.size(); ++index) {
    const SelectColumns both{{{next, 0, next.width}, {last, index * next.width, next.width}}};
    residuals[index] = project_back(head, "nextn.eh_proj", recorder.add(both), {});
  }
  return join(head, residuals);
}

void finish_head(const Scope& model, const Scope& head, Value hidden, const std::string& last_norm, Value residuals) {
  hidden = head.has("nextn.shared_head_norm.weight") ? rms_norm(head, "nextn.shared_head_norm", hidden)
                                                     : rms_norm(model, last_norm, hidden);
  model.recorder().output("head_hidden", residuals ? residuals : hidden);
  model.recorder().output("head_logits", project_logits(model, hidden));
}

}  // namespace puna
