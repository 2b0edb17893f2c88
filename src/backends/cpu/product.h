#pragma once

#include <span>
#include <vector>

#include "backends/cpu/step.h"

namespace puna::cpu {

/// The rows of an input, in each form that some matrices need.
class PreparedInput {
 public:
  PreparedInput(std::span<const Weight> weights, size_t capacity, const StepContext& context);

  void prepare(size_t row, const float* values) const;
  const Scratch::Part<std::byte>& rows_for(const Matrix& matrix) const;
  /// Into how many blocks to cut the rows, so that one stays in a core's cache while the panels pass.
  size_t count_blocks(size_t rows) const;

 private:
  struct Form {
    const InputFormat* format;
    Scratch::Part<std::byte> rows;
  };

  size_t columns_;
  size_t row_bytes_ = 0;
  std::vector<Form> forms_;
};

struct ProductOptions {
  Weight weight;
  Weight gate;  // if set, the activation is applied to its product, which then multiplies the weight's
  Weight bias;  // with a row for each expert, as is the next
  Weight gate_bias;
  Activation activation = Activation::none;
};

/// Where one panel's product comes from and goes to.
struct PanelWork {
  size_t worker = 0;
  bool is_last = false;  // this worker will not go on to the next panel in memory
  size_t panel = 0;
  size_t expert = 0;
  size_t first = 0;  // the range of output rows
  size_t end = 0;
  const int32_t* sources = nullptr;  // the input row for each output row, when they differ
  const float* residual = nullptr;
  float* output = nullptr;  // [rows, the matrix's rows]
  size_t spacing = 1;       // of its rows, where others lie between them
};

/// A matrix, or a gated pair of them, times a prepared input.
class Product {
 public:
  Product(const ProductOptions& options, const PreparedInput& input, const StepContext& context);

  size_t panels() const { return weight_.matrix->panels(); }
  /// If not, a panel is packed for each piece of work, so the rows should not be cut into blocks.
  bool is_resident() const {
    return weight_.matrix->is_resident() && (gate_.matrix == nullptr || gate_.matrix->is_resident());
  }
  void multiply(const PanelWork& work) const;

 private:
  struct Operand {
    const Matrix* matrix = nullptr;
    Scratch::Part<std::byte> inputs;
    size_t window = 0;  // see Tile

    Scratch::Part<std::byte> packed;  // these two have a panel for each worker, where the matrix needs one
    Scratch::Part<std::byte> widened;

    bool widens(const PanelWork& work) const { return work.end - work.first >= matrix->kernel().widening.least_rows; }
    const std::byte* find_panel(const PanelWork& work) const;
    void multiply(const PanelWork& work, const std::byte* panel, size_t first, size_t rows, size_t tile, size_t tiles,
                  float* sums) const;
  };

  Operand weight_;
  Operand gate_;
  Vector bias_;
  Vector gate_bias_;
  Activation activation_;
  size_t tile_rows_;
  void (*finish_)(const Finish& work);
};

}  // namespace puna::cpu
