// The ops that treat each row on its own.
#include <cmath>
#include <ranges>
#include <tuple>

#include "backends/cpu/step.h"

namespace puna::cpu {
namespace {

template <typename Function>
class RowStep final : public Step {
 public:
  RowStep(Rows rows, Function function) : rows_(rows), function_(std::move(function)) {}

  void run(Worker& worker, const RowCounts& counts) const override { worker.share(counts[rows_], function_); }

 private:
  Rows rows_;
  Function function_;
};

template <typename Function>
std::unique_ptr<Step> for_each_row(const Value& output, Function function) {
  return std::make_unique<RowStep<Function>>(output.rows, std::move(function));
}

}  // namespace

std::unique_ptr<Step> make_step(const Embed& op, const StepContext& context) {
  const RowsOf<int32_t> ids(op.ids, context);
  const RowsOf<> output(op.output, context);
  // A table that is also the output head is read from its panels, so that its file's pages need not come back.
  const Matrix* packed = context.weights.find(op.table);
  return for_each_row(op.output, [=](size_t row) {
    const auto id = static_cast<size_t>(*ids[row]);
    const std::span values(output[row], output.width());
    if (packed != nullptr && packed->is_resident()) {
      packed->read_row(id, values);
    } else {
      op.table->decode_rows(id, values);
    }
    for (float& value : values) value *= op.scale;
  });
}

std::unique_ptr<Step> make_step(const Norm& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> residual(op.residual, context);
  const RowsOf<> output(op.output, context);
  const auto normalize = context.kernels.rows.normalize;
  return for_each_row(op.output, [=, weight = Vector(op.weight), bias = Vector(op.bias)](size_t row) {
    const size_t size = input.width() / op.groups;
    for (size_t first = 0; first < input.width(); first += size) {
      normalize(
          {op.kind, op.epsilon, weight.from(first), bias.from(first), op.residual ? residual[row] + first : nullptr},
          input[row] + first, output[row] + first, size);
    }
  });
}

std::unique_ptr<Step> make_step(const RopeAngles& op, const StepContext& context) {
  const RowsOf<int32_t> positions(op.positions, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) {
    const size_t pairs = op.frequencies.size();
    for (size_t pair = 0; pair < pairs; ++pair) {
      const float angle = static_cast<float>(*positions[row] - op.lag) * op.frequencies[pair];
      output[row][pair] = op.magnitude * std::cos(angle);
      output[row][pairs + pair] = op.magnitude * std::sin(angle);
    }
  });
}

std::unique_ptr<Step> make_step(const Rotate& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> angles(op.angles, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=, rotate = context.kernels.rows.rotate](size_t row) {
    std::copy_n(input[row], input.width(), output[row]);
    for (size_t head = 1; head <= op.heads; ++head)
      rotate(RopePairs::adjacent, angles[row], angles.width() / 2,
             output[row] + head * input.width() / op.heads - angles.width());
  });
}

std::unique_ptr<Step> make_step(const Sinkhorn& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) {
    float* square = output[row];
    const auto divide_lines = [&](size_t across, size_t along, float least, float added) {
      for (size_t line = 0; line < op.side; ++line) {
        float sum = least;
        for (size_t place = 0; place < op.side; ++place) sum += square[line * across + place * along];
        for (size_t place = 0; place < op.side; ++place) {
          float& cell = square[line * across + place * along];
          cell = cell / sum + added;
        }
      }
    };
    for (size_t first = 0; first < input.width(); first += op.side) {
      const std::span logits(input[row] + first, op.side);
      std::ranges::transform(logits, square + first,
                             [highest = std::ranges::max(logits)](float x) { return std::exp(x - highest); });
    }
    for (size_t round = 0; round < op.rounds; ++round) {
      divide_lines(op.side, 1, round == 0 ? 0 : op.epsilon, round == 0 ? op.epsilon : 0);
      divide_lines(1, op.side, op.epsilon, 0);
    }
  });
}

std::unique_ptr<Step> make_step(const Blend& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> shares(op.shares, context);
  const RowsOf<> residual(op.residual, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=, add_scaled = context.kernels.rows.add_scaled](size_t row) {
    const size_t size = input.width() / op.runs;
    const size_t targets = shares.width() / op.runs;
    op.residual ? std::copy_n(residual[row], output.width(), output[row])
                : std::fill_n(output[row], output.width(), 0.0F);
    for (size_t to = 0; to < targets; ++to) {
      for (size_t from = 0; from < op.runs; ++from)
        add_scaled(input[row] + from * size, op.scale * shares[row][from * targets + to] + op.offset,
                   output[row] + to * size, size);
    }
  });
}

std::unique_ptr<Step> make_step(const SelectColumns& op, const StepContext& context) {
  std::vector<RowsOf<>> inputs;
  inputs.reserve(op.parts.size());
  for (const SelectColumns::Part& part : op.parts) inputs.emplace_back(part.input, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) {
    float* next = output[row];
    for (size_t group = 0; group < op.groups; ++group) {
      for (size_t index = 0; index < inputs.size(); ++index) {
        const auto& [input, first, width] = op.parts[index];
        next = std::copy_n(inputs[index][row] + group * (input.width / op.groups) + first, width, next);
      }
    }
  });
}

std::unique_ptr<Step> make_step(const SelectRows& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<int32_t> sources(op.rows, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) { std::copy_n(input[*sources[row]], input.width(), output[row]); });
}

std::unique_ptr<Step> make_step(const Activate& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> output(op.output, context);
  const auto activate = context.kernels.rows.activate;
  return for_each_row(op.output,
                      [=](size_t row) { activate(op.activation, op.scale, input[row], output[row], input.width()); });
}

std::unique_ptr<Step> make_step(const SoftCap& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> output(op.output, context);
  const auto soft_cap = context.kernels.rows.soft_cap;
  return for_each_row(op.output, [=](size_t row) { soft_cap(op.cap, input[row], output[row], input.width()); });
}

std::unique_ptr<Step> make_step(const Clamp& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) {
    std::transform(input[row], input[row + 1], output[row],
                   [least = op.least, most = op.most](float x) { return std::min(std::max(x, least), most); });
  });
}

std::unique_ptr<Step> make_step(const Combine& op, const StepContext& context) {
  const RowsOf<> left(op.left, context);
  const RowsOf<> right(op.right, context);
  const RowsOf<> output(op.output, context);
  if (op.right && op.right.width < op.left.width) {
    return for_each_row(op.output, [=, combine = context.kernels.rows.combine_with_one](size_t row) {
      const size_t size = left.width() / right.width();
      for (size_t run = 0; run < right.width(); ++run)
        combine(op.arithmetic, left[row] + run * size, right[row][run], output[row] + run * size, size);
    });
  }
  return for_each_row(
      op.output, [=, constant = Vector(op.constant), combine = context.kernels.rows.combine](size_t row) {
        combine(op.arithmetic, left[row], op.right ? right[row] : constant.from(0), output[row], left.width());
      });
}

std::unique_ptr<Step> make_step(const Largest& op, const StepContext& context) {
  const RowsOf<> input(op.input, context);
  const RowsOf<int32_t> columns(op.output, context);
  const RowsOf<> output(op.output, context);
  return for_each_row(op.output, [=](size_t row) {
    const std::span kept(columns[row], op.count);
    const auto rank = [values = input[row]](int32_t column) {
      return std::tuple(std::isnan(values[column]), std::isnan(values[column]) ? 0 : values[column], -column);
    };
    std::ranges::partial_sort_copy(std::views::iota(0, static_cast<int32_t>(input.width())), kept, std::greater(), rank,
                                   rank);
    std::ranges::sort(kept);
    std::ranges::transform(kept, output[row] + op.count, [&](int32_t column) { return input[row][column]; });
  });
}

}  // namespace puna::cpu
