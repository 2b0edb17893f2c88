#include <cmath>
#include <numeric>
#include <set>

#include "base/progress.h"
#include "tools/calibrate.h"
#include "tools/convert.h"

namespace puna {
namespace {

/// An output of the program that holds what a tensor multiplies.
struct Tap {
  Importance::Entry* entry;
  Value input;    // each row is one run of the tensor's columns, or several
  Value choices;  // of experts: one for each run, or all for the only one. Otherwise runs take the matrices in turn
};

class Taps {
 public:
  Taps(Program& program, const Checkpoint& checkpoint, Importance& importance)
      : program_(program), checkpoint_(checkpoint), importance_(importance) {
    for (Op& op : program.ops) {
      auto* experts = std::get_if<Experts>(&op);
      if (experts != nullptr)
        experts->hidden = program.new_value(experts->input.rows, experts->choices.width * experts->down->columns());
      for (const Weight& weight : multiplied_weights(op)) {
        const bool is_hidden = experts != nullptr && weight == experts->down;
        add(*weight, is_hidden ? experts->hidden : operands(op).reads.front(),
            experts != nullptr ? experts->choices : Value());
      }
    }
  }

  void add_step(Decoder& decoder) const {
    std::vector<int32_t> choices;
    for (const Tap& tap : taps_) {
      choices.clear();
      for (const float bits : tap.choices ? decoder.read(tap.choices) : std::span<const float>())
        choices.push_back(std::bit_cast<int32_t>(bits));
      const std::span<const float> values = decoder.read(tap.input);
      const size_t matrices = tap.entry->counts.size();
      const size_t columns = tap.entry->sums.size() / matrices;
      const size_t runs = values.size() / columns;
      const size_t uses = tap.choices ? choices.size() : runs;
      for (size_t use = 0; use < uses; ++use) {
        const size_t matrix = (tap.choices ? static_cast<size_t>(choices[use]) : use) % matrices;
        ++tap.entry->counts[matrix];
        double* sum = &tap.entry->sums[matrix * columns];
        for (const double value : values.subspan(use * runs / uses * columns, columns)) *sum++ += value * value;
      }
    }
  }

 private:
  void add(const Tensor& part, Value input, Value choices) {
    const auto whole = checkpoint_.tensors.find(part.name);
    if (whole == checkpoint_.tensors.end() || !takes_any_type(whole->second) ||
        whole->second.columns() != part.columns())
      return;
    // The parts of a fused tensor have one input.
    if (!seen_.emplace(part.name, input.id).second) return;
    const Tensor& tensor = whole->second;
    const size_t matrices = tensor.rows() / tensor.shape[tensor.shape.size() - 2];
    Importance::Entry& entry = importance_.entries[part.name] = {std::vector<double>(matrices * tensor.columns()),
                                                                 std::vector<double>(matrices)};
    taps_.push_back({&entry, input, choices});
    for (const Value& value : {input, choices}) {
      if (value) program_.outputs[fmt::format("tap.{}", value.id)] = value;
    }
  }

  Program& program_;
  const Checkpoint& checkpoint_;
  Importance& importance_;
  std::set<std::pair<std::string, int>> seen_;
  std::vector<Tap> taps_;
};

}  // namespace

Importance measure_importance(TextModel& model, const Checkpoint& checkpoint, const TextChunks& chunks) {
  Importance importance{.chunks = chunks.count(), .chunk_tokens = chunks.size};
  Program program = model.program();
  const Taps taps(program, checkpoint, importance);
  const std::unique_ptr<Decoder> decoder = model.load(std::move(program));
  Progress progress("measuring importance", chunks.count() * (chunks.size - 1), 0, Progress::Unit::tokens);
  for (size_t chunk = 0; chunk < chunks.count(); ++chunk) {
    model.read(*decoder, chunks[chunk], 0, [&](size_t /*first*/, std::span<const float> logits) {
      taps.add_step(*decoder);
      progress.advance(logits.size() / model.vocabulary_size());
    });
    for (const auto& [name, entry] : importance.entries) {
      if (!(std::reduce(entry.sums.begin(), entry.sums.end()) < std::numeric_limits<float>::max()))
        fail("the input of tensor {} became NaN or infinite in chunk {}; the model is damaged", name, chunk + 1);
    }
  }
  return importance;
}

}  // namespace puna
