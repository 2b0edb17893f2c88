#include "jinja/template.h"

#include "jinja/interpreter.h"

namespace puna::jinja {

Template::Template(std::string_view source) : tree_(std::make_shared<SyntaxTree>(parse(source))) {}

MarkedText Template::render(Sandbox& sandbox, const Value& variables) const {
  return Interpreter(sandbox).render(*tree_, variables).marked();
}

}  // namespace puna::jinja
