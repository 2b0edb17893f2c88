#include "backends/op_harness.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/pages.h"

namespace puna::testing {

Value OpHarness::random_input(size_t width, float deviation) {
  inputs_.push_back({recorder.input("input " + std::to_string(inputs_.size()), Rows::tokens, width), deviation});
  return inputs_.back().value;
}

Value OpHarness::whole_input(size_t width) {
  const Value value = random_input(width, 0.5F);
  inputs_.back().is_whole = true;
  return value;
}

Value OpHarness::choices_input(size_t width, int32_t experts) {
  const Value value = random_input(width);
  inputs_.back().experts = experts;
  return value;
}

Weight OpHarness::random_weight(const TensorType& type, Shape shape) {
  return std::make_shared<Tensor>(random_tensor("weight " + std::to_string(weights_++), type, std::move(shape)));
}

Weight OpHarness::uniform_weight(Shape shape, float least, float most) {
  std::vector<float> values(std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies<>()));
  for (float& value : values) value = std::uniform_real_distribution(least, most)(random_);
  return std::make_shared<Tensor>(make_tensor("uniform", std::move(shape), values));
}

void OpHarness::expect(Value output) {
  recorder.output("output " + std::to_string(outputs_.size()), output);
  outputs_.push_back(output);
}

std::vector<std::vector<float>> OpHarness::play(Device& device, const std::vector<Step>& steps,
                                                bool after_faults) const {
  const size_t sequences = steps.front().size();
  const Program program = Recorder(recorder).finish();
  const size_t table_blocks = divide_up(context, page_tokens);
  const std::vector<size_t> blocks(program.groups.size(), sequences * table_blocks);
  const size_t capacity = sequences * context;
  std::vector<Device*> devices = {&device};
  if (stand_in) devices.push_back(stand_in.get());
  Executor executor(Plan(program, devices, {capacity, capacity, sequences}), blocks);
  const auto write = [&](std::string_view name, size_t row, const auto& value) {
    const auto input = program.inputs.find(name);
    if (input != program.inputs.end()) executor.write(input->second, std::as_bytes(std::span(&value, 1)), row);
  };
  // Sequences take turns at the blocks, so that none has its pages side by side.
  for (const StreamGroup& group : program.groups) {
    for (size_t sequence = 0; sequence < sequences; ++sequence) {
      std::vector<int32_t> table(group.blocks.width);
      for (size_t page = 0; page < table.size(); ++page)
        table[page] = static_cast<int32_t>(page * sequences + sequence);
      executor.write(group.blocks, std::as_bytes(std::span(table)), sequence);
    }
  }

  std::vector<std::vector<float>> results(sequences);
  std::vector<int32_t> lengths(sequences);
  const auto run = [&](const Step& step, bool is_faulty) {
    std::vector<int32_t> owners;
    for (size_t sequence = 0; sequence < sequences; ++sequence)
      owners.insert(owners.end(), step[sequence], static_cast<int32_t>(sequence));
    for (size_t row = 0; row < owners.size(); ++row) {
      const int32_t index = lengths[owners[row]]++;
      write("tokens", row, (index * 7 + owners[row]) % 37);
      write("positions", row, index);
      const Place place{owners[row], index, 0, index + 1};
      write("places", row, place);
      write("places.3", row, place.coarsened(3));
      write("output_rows", row, static_cast<int32_t>(row));
      std::minstd_rand random(1000003U * static_cast<unsigned>(index + 1) + 7919U * static_cast<unsigned>(owners[row]));
      for (const auto& [value, deviation, is_whole, experts] : inputs_) {
        std::vector<float> values(value.width);
        std::normal_distribution<float> normal(0, deviation);
        for (float& element : values) element = is_whole ? std::round(normal(random)) : normal(random);
        if (experts > 0) {
          for (float& element : values)
            element = std::bit_cast<float>(std::uniform_int_distribution<int32_t>(-1, experts - 1)(random));
        }
        if (is_faulty) values[random() % values.size()] = std::array{NAN, INFINITY, -3e38F, 1e6F}[random() % 4];
        executor.write(value, std::as_bytes(std::span(values)), row);
      }
    }
    executor.run({owners.size(), owners.size(), sequences});
    std::vector<std::vector<float>> found;
    for (const Value& output : outputs_) {
      const std::span<const float> values = executor.read(output);
      found.emplace_back(values.begin(), values.end());
    }
    for (size_t row = 0; row < owners.size(); ++row) {
      for (size_t index = 0; index < found.size(); ++index) {
        const auto values = std::span(found[index]).subspan(row * outputs_[index].width, outputs_[index].width);
        results[owners[row]].insert(results[owners[row]].end(), values.begin(), values.end());
      }
    }
  };
  if (after_faults) {
    run(Step(sequences, context), true);
    results.assign(sequences, {});
    lengths.assign(sequences, 0);
  }
  for (const Step& step : steps) run(step, false);
  return results;
}

double relative_error(const std::vector<std::vector<float>>& actual, const std::vector<std::vector<float>>& expected) {
  double largest = 0;
  double squares = 0;
  double count = 0;
  for (size_t sequence = 0; sequence < expected.size(); ++sequence) {
    for (size_t index = 0; index < expected[sequence].size(); ++index, ++count) {
      const double wanted = expected[sequence][index];
      const double difference = std::abs(actual.at(sequence).at(index) - wanted);
      if (std::isnan(difference)) return difference;
      largest = std::max(largest, difference);
      squares += wanted * wanted;
    }
  }
  return largest / std::sqrt(squares / count);
}

}  // namespace puna::testing
