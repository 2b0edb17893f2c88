#include "backends/cpu/weights.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/machine.h"
#include "base/units.h"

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
    : tensor_(&tensor),
      format_(kernels, *tensor.type, tensor.columns()),
      rows_(tensor.shape[tensor.shape.size() - 2]),
      experts_(tensor.rows() / rows_) {}

const std::byte* Matrix::pack_panel(size_t index, size_t expert, std::byte* panel) const {
  const size_t first = index * format_.rows();
  std::vector<std::byte> scratch;
  std::fill_n(panel, format_.bytes(), std::byte{});
  format_.pack(tensor_->read_rows(expert * rows_ + first, std::min(format_.rows(), rows_ - first), scratch), panel);
  return panel;
}

Weights::Weights(const Kernels& kernels, std::optional<size_t> most_bytes)
    : kernels_(kernels),
      room_(most_bytes.value_or(free_memory() / 10 * 9)),
      // The rest is for the state, and for the pages of the file that pass through.
      tight_room_(most_bytes.value_or(room_ / 3 * 2)) {}

/// Experts come last, since a token reads only a few of them.
std::set<Weight> Weights::choose_resident(const std::vector<Weight>& weights) const {
  size_t total = 0;
  for (const Weight& weight : weights) total += Matrix(kernels_, *weight).bytes();
  size_t room = total <= room_ ? room_ : tight_room_;
  std::set<Weight> chosen;
  for (const bool are_experts : {false, true}) {
    for (const Weight& weight : weights) {
      const Matrix matrix(kernels_, *weight);
      if ((matrix.experts_ > 1) != are_experts || matrix.bytes() > room) continue;
      room -= matrix.bytes();
      chosen.insert(weight);
    }
  }
  return chosen;
}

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
  for (const Weight& weight : choose_resident(missing(ops))) bytes += Matrix(kernels_, *weight).bytes();
  return bytes;
}

void Weights::load(std::span<const Op> ops, ThreadPool& pool) {
  Pages memory(missing_bytes(ops));
  std::map<Weight, Matrix> loaded;
  std::vector<Piece> pieces;
  spread_over_nodes(memory.data(), memory.size());
  std::byte* next = memory.data();
  const std::vector<Weight> weights = missing(ops);
  const std::set<Weight> resident = choose_resident(weights);
  size_t left_bytes = 0;
  for (const Weight& weight : weights) {
    Matrix& matrix = loaded.try_emplace(weight, kernels_, *weight).first->second;
    if (!resident.contains(weight)) {
      left_bytes += weight->bytes();
      continue;
    }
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
  if (left_bytes > 0)
    log::info("{} of the weights do not fit in memory, and are read from the file at each step, which is slow",
              format_bytes(left_bytes));
  for (size_t* room : {&room_, &tight_room_}) *room -= std::min(*room, memory.size());
  matrices_.merge(loaded);
  memory_.push_back(std::move(memory));
}

const Matrix* Weights::find(const Weight& weight) const {
  const auto entry = matrices_.find(weight);
  return entry == matrices_.end() ? nullptr : &entry->second;
}

}  // namespace puna::cpu
