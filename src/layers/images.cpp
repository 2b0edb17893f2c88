#include "layers/images.h"

#include "base/error.h"
#include "layers/arithmetic.h"

namespace puna {
namespace {

/// Zeros for a token of text.
Value image_rows(const Scope& scope) { return scope.recorder().input("image_rows", Rows::tokens, scope.image_width()); }

Value image_columns(const Scope& scope, size_t part, size_t width) {
  const Value rows = image_rows(scope);
  return rows.width == width ? rows : scope.recorder().add(SelectColumns{{{rows, part * width, width}}});
}

}  // namespace

Value place_images(const Scope& model, Value embedded, size_t further) {
  if (model.image_width() == 0) return embedded;
  if (const size_t width = (1 + further) * embedded.width; model.image_width() != width)
    fail("it gives rows of {}, but the model takes {}, so it is another model's", model.image_width(), width);
  const Value text = multiply(model, embedded, model.recorder().input("is_text", Rows::tokens, 1));
  return add(model, text, image_columns(model, 0, embedded.width));
}

Value add_image_features(const Scope& block, Value hidden) {
  const size_t part = block.index() + 1;
  if (part * hidden.width >= block.image_width()) return hidden;
  return add(block, hidden, block.wanted_rows(image_columns(block, part, hidden.width)));
}

}  // namespace puna
