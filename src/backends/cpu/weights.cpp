#include "backends/cpu/weights.h"

#include <algorithm>
#include <set>
#include <utility>

namespace puna::cpu {
namespace {

/// Packed by one task. Releasing pages interrupts every thread, so it must not happen for each panel.
constexpr size_t piece_bytes = size_t{4} << 20;

std::vector<Weight> multiplied_weights(const Op& op) {
  if (const auto* gated = std::get_if<GatedLinear>(&op)) return {gated->gate, gated->up};
  if (const auto* experts = std::get_if<Experts>(&op)) return {experts->gate, experts->up, experts->down};
  std::vector<Weight> weights;
  if (const auto* linear = std::get_if<Linear>(&op)) {
    for (const Projection& projection : linear->projections) weights.push_back(projection.weight);
  }
  return weights;
}

/// Panels of one matrix, counted across its experts.
struct Piece {
  const Tensor* tensor;
  const Matrix* matrix;
  std::byte* data;  // of the matrix
  size_t first_panel;
  size_t end_panel;

  size_t first_row(size_t panel) const {
    return panel / matrix->panels() * matrix->rows() + panel % matrix->panels() * matrix->format().rows();
  }

  void pack() const {
    const size_t begin = first_row(first_panel);
    const size_t count = first_row(end_panel) - begin;
    std::vector<std::byte> scratch;
    const std::span<const std::byte> stored = tensor->read_rows(begin, count, scratch);
    const size_t row_bytes = tensor->row_bytes();
    for (size_t panel = first_panel; panel < end_panel; ++panel) {
      const size_t rows = first_row(panel + 1) - first_row(panel);
      matrix->format().pack(stored.subspan((first_row(panel) - begin) * row_bytes, rows * row_bytes),
                            data + panel * matrix->format().bytes());
    }
    tensor->release_rows(begin, count);
  }
};

}  // namespace

Matrix::Matrix(const Kernels& kernels, const Tensor& tensor)
    : format_(kernels, *tensor.type, tensor.columns()),
      rows_(tensor.shape[tensor.shape.size() - 2]),
      experts_(tensor.rows() / rows_) {}

std::vector<Weight> Weights::missing(std::span<const Op> ops) const {
  std::vector<Weight> weights;
  std::set<Weight> listed;
  for (const Op& op : ops) {
    for (const Weight& weight : multiplied_weights(op)) {
      if (!matrices_.contains(weight) && listed.insert(weight).second) weights.push_back(weight);
    }
  }
  return weights;
}

size_t Weights::missing_bytes(std::span<const Op> ops) const {
  size_t bytes = 0;
  for (const Weight& weight : missing(ops)) bytes += Matrix(kernels_, *weight).bytes();
  return bytes;
}

void Weights::load(std::span<const Op> ops, ThreadPool& pool) {
  Pages memory(missing_bytes(ops));
  std::map<Weight, Matrix> loaded;
  std::vector<Piece> pieces;
  std::byte* next = memory.data();
  for (const Weight& weight : missing(ops)) {
    Matrix& matrix = loaded.try_emplace(weight, kernels_, *weight).first->second;
    matrix.data_ = std::exchange(next, next + matrix.bytes());
    const size_t panels = matrix.experts_ * matrix.panels();
    const size_t piece_panels = divide_up(piece_bytes, matrix.format().bytes());
    for (size_t first = 0; first < panels; first += piece_panels) {
      pieces.push_back({weight.get(), &matrix, matrix.data_, first, std::min(first + piece_panels, panels)});
    }
  }
  pool.run(pool.size(), [&](ThreadPool::Worker& worker) {
    worker.share(pieces.size(), [&](size_t index) { pieces[index].pack(); });
  });
  matrices_.merge(loaded);
  memory_.push_back(std::move(memory));
}

const Matrix* Weights::find(const Weight& weight) const {
  const auto entry = matrices_.find(weight);
  return entry == matrices_.end() ? nullptr : &entry->second;
}

}  // namespace puna::cpu
