#pragma once

#include "jinja/sandbox.h"

namespace puna::jinja {

struct SyntaxTree;

/// A parsed template, in the Jinja that transformers sets up for chat. Any number of threads may render it at once.
class Template {
 public:
  /// Fails, with the line, when `source` is not valid.
  explicit Template(std::string_view source);

  /// `variables` is a dict made in `sandbox`; the template may change it. Fails with the line.
  MarkedText render(Sandbox& sandbox, const Value& variables) const;

 private:
  std::shared_ptr<const SyntaxTree> tree_;
};

}  // namespace puna::jinja
