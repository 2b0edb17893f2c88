// The ops of hyper-connections.
#include "backends/reference/interpreter.h"
#include "backends/reference/maths.h"

namespace puna::reference {

void Interpreter::operator()(const Sinkhorn& op) const {
  const size_t side = op.side;
  for (size_t index = 0; index < count(op.input); ++index) {
    std::vector<double> square;
    for (size_t line = 0; line < side; ++line) {
      const std::span<const float> logits = row(op.input, index).subspan(line * side, side);
      for (const double share : softmax({logits.begin(), logits.end()})) square.push_back(share + op.epsilon);
    }
    for (size_t pass = 1; pass < 2 * op.rounds; ++pass) {
      const auto line_of = [&](size_t cell) { return pass % 2 == 1 ? cell % side : cell / side; };
      std::vector<double> sums(side, op.epsilon);
      for (size_t cell = 0; cell < square.size(); ++cell) sums[line_of(cell)] += square[cell];
      for (size_t cell = 0; cell < square.size(); ++cell) square[cell] /= sums[line_of(cell)];
    }
    std::ranges::copy(square, row(op.output, index).begin());
  }
}

void Interpreter::operator()(const Blend& op) const {
  const size_t size = op.input.width / op.runs;
  for (size_t index = 0; index < count(op.input); ++index) {
    for (size_t column = 0; column < op.output.width; ++column) {
      double sum = or_zero(row(op.residual, index), column);
      for (size_t from = 0; from < op.runs; ++from) {
        const double share = row(op.shares, index)[from * (op.output.width / size) + column / size];
        sum += (op.scale * share + op.offset) * row(op.input, index)[from * size + column % size];
      }
      row(op.output, index)[column] = static_cast<float>(sum);
    }
  }
}

}  // namespace puna::reference
