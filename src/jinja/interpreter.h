#pragma once

#include "jinja/syntax.h"
#include "jinja/text.h"

namespace puna::jinja {

/// The variables of the template, of a macro's call or of one pass of a loop.
struct Scope : Object {
  void release() override {
    variables.clear();
    parent.reset();
  }

  std::vector<std::pair<Symbol, Value>> variables;
  std::shared_ptr<Scope> parent;
};
using ScopePointer = std::shared_ptr<Scope>;

struct Macro : Object {
  void release() override { scope.reset(); }

  const Expression* definition = nullptr;
  ScopePointer scope;
};

/// A running loop, which its body knows as `loop`.
struct Loop : Object {
  void release() override {
    scope.reset();
    candidates = accepted = last_change = {};
  }

  const Statement* statement = nullptr;
  ScopePointer scope;  // around the loop
  Value candidates;
  Value accepted;     // the candidates that have met the loop's condition
  size_t tested = 0;  // candidates are tested as late as possible, since the body may change the verdict
  size_t index = 0;
  size_t depth = 0;
  Value last_change;
};

/// Walks a syntax tree once.
class Interpreter {
 public:
  explicit Interpreter(Sandbox& sandbox) : sandbox_(sandbox) {}

  /// `variables` is a dict. Errors name the line.
  Value render(const SyntaxTree& tree, const Value& variables);

 private:
  enum class Flow : uint8_t { onward, leave, proceed };

  // interpreter.cpp
  ScopePointer open_scope(const ScopePointer& parent);
  void define(Scope& scope, Symbol symbol, Value value);
  Value look_up(const Expression& variable, const Scope& scope);
  void assign(const Expression& target, const Value& value, Scope& scope);
  Value capture(const Body& body, const ScopePointer& scope);
  Flow run(const Body& body, const ScopePointer& scope, TextBuilder& out);
  Flow run(const Statement& statement, const ScopePointer& scope, TextBuilder& out);
  Flow run_branch(const Statement& statement, const ScopePointer& scope, TextBuilder& out);
  Flow run_with(const Statement& statement, const ScopePointer& scope, TextBuilder& out);

  // loops.cpp
  Flow run_loop(const Statement& statement, const ScopePointer& scope, const Value& sequence, size_t depth,
                TextBuilder& out);
  bool reaches(Loop& loop, size_t index);
  Value loop_attribute(const Value& value, const Value& name);

  // expressions.cpp
  Value evaluate(const Expression& expression, const ScopePointer& scope);
  Value evaluate_container(const Expression& expression, const ScopePointer& scope);
  Value evaluate_access(const Expression& expression, const ScopePointer& scope);
  Value evaluate_operator(const Expression& expression, const ScopePointer& scope);
  Value evaluate_comparison(const Expression& expression, const ScopePointer& scope);
  Value evaluate_call(const Expression& expression, const ScopePointer& scope);
  void add_argument(Call& call, const Expression& argument, const ScopePointer& scope);
  Value call_macro(const Macro& macro, Call& call);

  Sandbox& sandbox_;
  int line_ = 1;
};

}  // namespace puna::jinja
