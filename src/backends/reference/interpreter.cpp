#include "backends/reference/interpreter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/maths.h"

namespace puna::reference {
namespace {

std::vector<size_t> experts_of_best_groups(const Route& op, std::span<const double> merits) {
  const size_t size = merits.size() / op.groups;
  if (op.groups == 1) return count_from(0, size);
  std::vector<double> group_merits;
  for (size_t first = 0; first < merits.size(); first += size) {
    const std::vector<size_t> best = choose_best(merits, count_from(first, size), 2);
    group_merits.push_back(merits[best[0]] + (op.scores != RouteScores::softmax ? merits[best[1]] : 0));
  }
  std::vector<size_t> experts;
  for (const size_t group : choose_best(group_merits, count_from(0, op.groups), op.used_groups))
    std::ranges::copy(count_from(group * size, size), std::back_inserter(experts));
  std::ranges::sort(experts);
  return experts;
}

}  // namespace

void Interpreter::operator()(const Embed& op) const {
  for (size_t index = 0; index < count(op.ids); ++index) {
    const Floats entry = weight_row(op.table, static_cast<size_t>(row<int32_t>(op.ids, index)[0]));
    std::ranges::transform(entry, row(op.output, index).begin(), [&](float value) { return value * op.scale; });
  }
}

void Interpreter::operator()(const Norm& op) const {
  const Floats weight = floats_of(op.weight);
  const Floats bias = floats_of(op.bias);
  const size_t group_size = op.input.width / op.groups;
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<float> output = row(op.output, index);
    std::ranges::copy(row(op.input, index), output.begin());
    for (size_t group = 0; group < op.groups; ++group) {
      normalize(output.subspan(group * group_size, group_size), op.kind, op.epsilon);
    }
    for (size_t column = 0; column < output.size(); ++column) {
      output[column] = static_cast<float>(or_zero(row(op.residual, index), column) + output[column] * weight[column] +
                                          or_zero(bias, column));
    }
  }
}

void Interpreter::operator()(const Linear& op) const {
  for (const Projection& projection : op.projections) {
    const Floats bias = floats_of(projection.bias);
    for (size_t column = 0; column < projection.output.width; ++column) {
      const Floats weights = weight_row(projection.weight, column);
      for (size_t index = 0; index < count(op.input); ++index) {
        const double sum = dot(row(op.input, index), weights.data()) + or_zero(bias, column);
        row(projection.output, index)[column] =
            static_cast<float>(or_zero(row(projection.residual, index), column) + activate(projection.activation, sum));
      }
    }
  }
}

void Interpreter::operator()(const GatedLinear& op) const {
  for (size_t column = 0; column < op.output.width; ++column) {
    const Floats gate = weight_row(op.gate, column);
    const Floats up = weight_row(op.up, column);
    for (size_t index = 0; index < count(op.input); ++index) {
      const std::span<const float> input = row(op.input, index);
      row(op.output, index)[column] =
          static_cast<float>(gated(op.activation, dot(input, gate.data()), dot(input, up.data())));
    }
  }
}

void Interpreter::operator()(const HeadLinear& op) const {
  const size_t size = op.weight->columns();
  for (size_t column = 0; column < op.output.width; ++column) {
    const Floats weights = weight_row(op.weight, column);
    for (size_t index = 0; index < count(op.input); ++index) {
      const auto head = row(op.input, index).subspan(column / op.weight->shape[1] * size, size);
      row(op.output, index)[column] = static_cast<float>(dot(head, weights.data()));
    }
  }
}

void Interpreter::operator()(const RopeAngles& op) const {
  for (size_t index = 0; index < count(op.output); ++index) {
    const std::span<float> output = row(op.output, index);
    for (size_t pair = 0; pair < op.frequencies.size(); ++pair) {
      // In single precision, as models were trained.
      const float angle = static_cast<float>(row<int32_t>(op.positions, index)[0] - op.lag) * op.frequencies[pair];
      output[pair] = std::cos(angle) * op.magnitude;
      output[op.frequencies.size() + pair] = std::sin(angle) * op.magnitude;
    }
  }
}

void Interpreter::operator()(const Rotate& op) const {
  const size_t pairs = op.angles.width / 2;
  std::ranges::copy(all(op.input), all(op.output).begin());
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> angles = row(op.angles, index);
    for (size_t head = 0; head < op.heads; ++head) {
      const std::span<float> last = row(op.output, index).first((head + 1) * op.input.width / op.heads).last(2 * pairs);
      for (size_t pair = 0; pair < pairs; ++pair)
        rotate(last[2 * pair], last[2 * pair + 1], angles[pair], angles[pairs + pair]);
    }
  }
}

void Interpreter::operator()(const Route& op) const {
  const Floats bias = floats_of(op.bias);
  for (size_t index = 0; index < count(op.logits); ++index) {
    std::vector<double> merits(row(op.logits, index).begin(), row(op.logits, index).end());
    std::vector<double> scores = softmax(merits);
    for (size_t expert = 0; op.scores != RouteScores::softmax && expert < merits.size(); ++expert) {
      scores[expert] = op.scores == RouteScores::sigmoid ? activate(Activation::sigmoid, merits[expert])
                                                         : std::sqrt(softplus(merits[expert]));
      merits[expert] = scores[expert] + or_zero(bias, expert);
    }
    std::vector<size_t> chosen = choose_best(merits, experts_of_best_groups(op, merits), op.count);
    std::ranges::transform(row(op.given, index), chosen.begin(), [&](double expert) {
      return expert >= 0 && expert < static_cast<double>(merits.size()) ? static_cast<size_t>(expert) : 0;
    });
    double total = 1e-20;
    for (const size_t expert : chosen) total += scores[expert];
    for (size_t rank = 0; rank < op.count; ++rank) {
      row<int32_t>(op.choices, index)[rank] = static_cast<int32_t>(chosen[rank]);
      row(op.shares, index)[rank] = static_cast<float>(op.scale * scores[chosen[rank]] / (op.normalize ? total : 1));
    }
  }
}

void Interpreter::operator()(const Experts& op) const {
  const Floats gate_bias = floats_of(op.gate_bias);
  const Floats up_bias = floats_of(op.up_bias);
  const Floats down_bias = floats_of(op.down_bias);
  const auto project = [](std::span<const float> input, const Weight& weight, const Floats& bias, size_t line) {
    return dot(input, weight_row(weight, line).data()) + or_zero(bias, line);
  };
  Floats hidden(op.down->columns());
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> input = row(op.input, index);
    const std::span<float> output = row(op.output, index);
    std::ranges::fill(output, 0.0F);
    std::ranges::copy(row(op.residual, index), output.begin());
    for (size_t choice = 0; choice < op.choices.width; ++choice) {
      const auto expert = static_cast<size_t>(row<int32_t>(op.choices, index)[choice]) - op.first_expert;
      if (expert >= op.up->shape[0]) continue;
      for (size_t column = 0; column < hidden.size(); ++column) {
        const size_t line = expert * hidden.size() + column;
        const double up = project(input, op.up, up_bias, line);
        hidden[column] = static_cast<float>(op.gate ? gated(op.activation, project(input, op.gate, gate_bias, line), up)
                                                    : activate(op.activation, up));
      }
      if (op.hidden) std::ranges::copy(hidden, &row(op.hidden, index)[choice * hidden.size()]);
      for (size_t column = 0; column < output.size(); ++column) {
        const double down = project(hidden, op.down, down_bias, expert * output.size() + column);
        output[column] += static_cast<float>(row(op.shares, index)[choice] * down);
      }
    }
  }
}

void Interpreter::operator()(const SelectColumns& op) const {
  for (size_t index = 0; index < count(op.output); ++index) {
    auto next = row(op.output, index).begin();
    for (size_t group = 0; group < op.groups; ++group) {
      for (const auto& [input, first, width] : op.parts)
        next = std::ranges::copy(row(input, index).subspan(group * (input.width / op.groups) + first, width), next).out;
    }
  }
}

void Interpreter::operator()(const SelectRows& op) const {
  for (size_t index = 0; index < count(op.rows); ++index) {
    const auto source = static_cast<size_t>(row<int32_t>(op.rows, index)[0]);
    std::ranges::copy(row(op.input, source), row(op.output, index).begin());
  }
}

void Interpreter::operator()(const Activate& op) const {
  std::ranges::transform(all(op.input), all(op.output).begin(),
                         [&](float x) { return static_cast<float>(op.scale * activate(op.activation, x)); });
}

void Interpreter::operator()(const SoftCap& op) const {
  std::ranges::transform(all(op.input), all(op.output).begin(),
                         [&](float x) { return op.cap * std::tanh(x / op.cap); });
}

void Interpreter::operator()(const Clamp& op) const {
  std::ranges::transform(all(op.input), all(op.output).begin(),
                         [&](float x) { return std::clamp(x, op.least, op.most); });
}

void Interpreter::operator()(const Combine& op) const {
  const Floats constant = floats_of(op.constant);
  for (size_t index = 0; index < all(op.left).size(); ++index) {
    const float left = all(op.left)[index];
    const float right =
        op.constant ? constant[index % op.left.width] : all(op.right)[index / (op.left.width / op.right.width)];
    all(op.output)[index] = op.arithmetic == Arithmetic::multiply ? left * right
                            : op.arithmetic == Arithmetic::add    ? left + right
                                                                  : left - right;
  }
}

void Interpreter::operator()(const Largest& op) const {
  for (size_t index = 0; index < count(op.input); ++index) {
    const std::span<const float> values = row(op.input, index);
    std::vector<int32_t> columns(values.size());
    std::iota(columns.begin(), columns.end(), 0);
    std::ranges::stable_sort(columns, [&](int32_t left, int32_t right) {
      return std::isnan(values[left]) ? !std::isnan(values[right]) : values[left] > values[right];
    });
    columns.resize(op.count);
    std::ranges::sort(columns);
    for (size_t place = 0; place < op.count; ++place) {
      row<int32_t>(op.output, index)[place] = columns[place];
      row(op.output, index)[op.count + place] = values[columns[place]];
    }
  }
}

}  // namespace puna::reference
