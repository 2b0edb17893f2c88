#pragma once

#include <functional>
#include <ostream>
#include <random>
#include <string>
#include <vector>

#include "formats/random_tensor.h"
#include "program/executor.h"
#include "program/recorder.h"

namespace puna::testing {

/// Records a few ops over random inputs, and plays them on any device for a few steps.
class OpHarness {
 public:
  static constexpr size_t context = 640;
  /// The tokens that each sequence adds in one step. 0 leaves a sequence out.
  using Step = std::vector<size_t>;

  Recorder recorder{context};
  std::unique_ptr<Device> stand_in;  // if set, for the ops that a device lacks

  /// Each token's row is random, and depends only on the token's sequence and position.
  Value random_input(size_t width, float deviation = 1);
  /// The same, with small whole numbers.
  Value whole_input(size_t width);
  /// Integers from -1 to below `experts`.
  Value choices_input(size_t width, int32_t experts);
  Weight random_weight(const TensorType& type, Shape shape);
  Weight uniform_weight(Shape shape, float least, float most);
  void expect(Value output);

  /// For each sequence, the expected values of all its tokens, token by token. With `after_faults`, the sequences
  /// get blocks that others have just filled from inputs that are huge, infinite or NaN.
  std::vector<std::vector<float>> play(Device& device, const std::vector<Step>& steps, bool after_faults = false) const;

 private:
  struct RandomInput {
    Value value;
    float deviation;
    bool is_whole = false;
    int32_t experts = 0;
  };

  std::vector<RandomInput> inputs_;
  std::vector<Value> outputs_;
  std::minstd_rand random_;
  size_t weights_ = 0;
};

/// The largest difference, over the root mean square of the expected values. NaN if either holds one.
double relative_error(const std::vector<std::vector<float>>& actual, const std::vector<std::vector<float>>& expected);

/// The most `relative_error` against the reference.
struct Tolerance {
  double cpu;
  double gpu = cpu;

  Tolerance operator*(double factor) const { return {cpu * factor, gpu * factor}; }
};

struct OpCase {
  using Steps = std::vector<OpHarness::Step>;

  /// Two sequences, each whole in one step.
  Steps at_once() const { return is_long ? Steps{{560, 40}} : Steps{{33, 4}}; }

  /// The same tokens in steps of every tile size, alone and in company.
  Steps in_pieces() const {
    if (is_long) return {{1, 1}, {250, 0}, {4, 37}, {1, 1}, {1, 0}, {2, 0}, {252, 0}, {3, 1}, {45, 0}, {1, 0}};
    return {{1, 0}, {2, 0}, {2, 1}, {4, 0}, {5, 0}, {4, 2}, {7, 0}, {8, 0}, {0, 1}};
  }

  friend std::ostream& operator<<(std::ostream& out, const OpCase& op_case) { return out << op_case.name; }

  std::string name;
  Tolerance tolerance;
  std::function<void(OpHarness&)> record;
  /// Enough tokens to cross pages and spans. The others are short, as the reference is slow.
  bool is_long = false;
};

/// The one list that every back end is tested with.
std::vector<OpCase> op_cases();

}  // namespace puna::testing
