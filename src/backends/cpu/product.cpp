#include "backends/cpu/product.h"

#include <array>

namespace puna::cpu {
namespace {

/// Under half of a second-level cache.
constexpr size_t block_bytes = size_t{384} << 10;
/// With fewer, the weights would be read too often.
constexpr size_t least_block_rows = 96;
/// Fetching runs a window past the end of a worker's share of a matrix, so a small share gets the least one.
constexpr size_t wide_window = size_t{64} << 10;
constexpr size_t least_window = 256;

}  // namespace

PreparedInput::PreparedInput(std::span<const Weight> weights, size_t capacity, const StepContext& context)
    : columns_(weights.front()->columns()) {
  for (const Weight& weight : weights) {
    const InputFormat* format = context.weights.find(weight)->kernel().input;
    if (std::ranges::find(forms_, format, &Form::format) != forms_.end()) continue;
    forms_.push_back({format, context.scratch.take<std::byte>(format->bytes(columns_), capacity)});
    row_bytes_ = std::max(row_bytes_, format->bytes(columns_));
  }
}

void PreparedInput::prepare(size_t row, const float* values) const {
  for (const Form& form : forms_) form.format->prepare(values, columns_, form.rows[row]);
}

const Scratch::Part<std::byte>& PreparedInput::rows_for(const Matrix& matrix) const {
  return std::ranges::find(forms_, matrix.kernel().input, &Form::format)->rows;
}

size_t PreparedInput::count_blocks(size_t rows) const {
  return divide_up(rows, std::max(least_block_rows, block_bytes / row_bytes_));
}

Product::Product(const ProductOptions& options, const PreparedInput& input, const StepContext& context)
    : bias_(options.bias),
      gate_bias_(options.gate_bias),
      activation_(options.activation),
      tile_rows_(most_tile_rows),
      finish_(context.kernels.rows.finish) {
  const auto operand = [&](const Weight& weight) {
    const Matrix* matrix = context.weights.find(weight);
    tile_rows_ = std::min(tile_rows_, matrix->kernel().tile_rows);
    const size_t share = matrix->is_resident() ? matrix->panels() * matrix->format().bytes() / context.threads : 0;
    return Operand{
        matrix, input.rows_for(*matrix), share >= 4 * wide_window ? wide_window : least_window,
        context.scratch.take<std::byte>(matrix->is_resident() ? 0 : matrix->format().bytes(), context.threads),
        context.scratch.take<std::byte>(matrix->widened_bytes(), context.threads)};
  };
  weight_ = operand(options.weight);
  if (options.gate) gate_ = operand(options.gate);
}

const std::byte* Product::Operand::find_panel(const PanelWork& work) const {
  if (matrix == nullptr) return nullptr;
  const std::byte* panel = matrix->panel(work.panel, work.expert, packed[work.worker]);
  if (!widens(work)) return panel;
  const PanelFormat& format = matrix->format();
  matrix->kernel().widening.widen(panel, format.columns(), format.type().codebook, widened[work.worker]);
  return widened[work.worker];
}

void Product::Operand::multiply(const PanelWork& work, const std::byte* panel, size_t first, size_t rows, size_t tile,
                                size_t tiles, float* sums) const {
  std::array<const std::byte*, most_tile_rows> rows_of_input{};
  for (size_t row = 0; row < rows; ++row) {
    rows_of_input[row] = inputs[work.sources != nullptr ? static_cast<size_t>(work.sources[first + row]) : first + row];
  }
  const PanelFormat& format = matrix->format();
  const bool is_widened = widens(work);
  const std::byte* ahead = panel;
  if (matrix->is_resident()) {
    // Several tiles share the fetching of the next panel, which then hides behind their arithmetic.
    const std::byte* next = matrix->panel(work.panel, work.expert) + format.bytes() + format.bytes() * tile / tiles;
    if (!is_widened) ahead = tiles == 1 || work.is_last ? panel + prefetch_distance : next;
    for (size_t offset = 0; is_widened && !work.is_last && tiles > 2 && offset < format.bytes() / tiles;
         offset += cache_line)
      __builtin_prefetch(next + offset, 0, 2);
  }
  const auto multiply = is_widened ? matrix->kernel().widening.multiply : matrix->kernel().multiply;
  multiply({panel, format.columns(), rows_of_input.data(), rows, sums, ahead, work.is_last ? 1 : tiles, window,
            format.type().codebook});
}

void Product::multiply(const PanelWork& work) const {
  const size_t width = weight_.matrix->rows() * work.spacing;
  const size_t column = work.panel * weight_.matrix->format().rows();
  const size_t columns = std::min(weight_.matrix->format().rows(), weight_.matrix->rows() - column);
  const size_t first_bias = work.expert * weight_.matrix->rows() + column;
  alignas(cache_line) std::array<float, most_tile_rows * most_panel_rows> sums;
  alignas(cache_line) std::array<float, most_tile_rows * most_panel_rows> gates;
  const bool is_gated = gate_.matrix != nullptr;
  const std::byte* gate_panel = gate_.find_panel(work);
  const std::byte* panel = weight_.find_panel(work);
  // Tiles of nearly equal size, since a small last one would leave the multipliers waiting.
  const size_t tiles = divide_up(work.end - work.first, tile_rows_);
  for (size_t tile = 0, first = work.first; tile < tiles; ++tile) {
    const size_t rows = divide_up(work.end - first, tiles - tile);
    float* output = work.output + first * width + column;
    const float* residual = work.residual != nullptr ? work.residual + first * width + column : nullptr;
    for (size_t row = 0; row < rows; ++row) {
      for (const size_t offset : {row * width, row * width + columns - 1}) {
        __builtin_prefetch(output + offset);
        if (residual != nullptr) __builtin_prefetch(residual + offset);
      }
    }
    if (is_gated) gate_.multiply(work, gate_panel, first, rows, tile, tiles, gates.data());
    weight_.multiply(work, panel, first, rows, tile, tiles, sums.data());
    finish_({sums.data(), is_gated ? gates.data() : nullptr, weight_.matrix->multiplier(work.expert),
             is_gated ? gate_.matrix->multiplier(work.expert) : 1, bias_.from(first_bias), gate_bias_.from(first_bias),
             activation_, residual, output, width, rows, columns});
    first += rows;
  }
}

}  // namespace puna::cpu
