#include "backends/cpu/weights.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/units.h"

namespace puna::cpu {
namespace {

const MatrixKernel& find_kernel(const Kernels& kernels, const PanelFormat& format) {
  const TensorType* type = &format.type();
  if (type->is_quantized()) return kernels.integers[format.layout_index()];
  return type == &types::f32 ? kernels.f32 : type == &types::f16 ? kernels.f16 : kernels.bf16;
}

/// Panels that one task loads.
struct Piece {
  const Matrix* matrix;
  size_t first;
  size_t end;
};

}  // namespace

Matrix::Matrix(const Kernels& kernels, const Tensor& tensor)
    : PanelMatrix(tensor, kernels.panel_rows), kernel_(find_kernel(kernels, format())) {}

const std::byte* Matrix::pack_panel(size_t index, size_t expert, std::byte* panel) const {
  const size_t first = expert * panels() + index;
  std::fill_n(panel, format().bytes(), std::byte{});
  pack(first, first + 1, panel, format().bytes());
  return panel;
}

Weights::Weights(const Kernels& kernels, std::optional<size_t> most_bytes, size_t free_bytes, size_t readers)
    : kernels_(kernels),
      readers_(readers),
      room_(most_bytes.value_or(free_bytes / 10 * 9)),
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
      if ((matrix.experts() > 1) != are_experts || matrix.bytes() > room) continue;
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

/// Workers take equal runs of the panels of a Linear, and of both matrices of a GatedLinear. Any of them may get an
/// expert.
void Weights::place(std::span<std::byte> memory, std::span<const Op> ops, const std::map<Weight, Matrix>& loaded,
                    const MemoryNodes& nodes) const {
  nodes.interleave(memory);
  for (const Op& op : ops) {
    std::vector<std::span<std::byte>> runs;
    for (const Weight& weight : multiplied_weights(op)) {
      const auto entry = loaded.find(weight);
      if (entry == loaded.end() || !entry->second.is_resident() || std::holds_alternative<Experts>(op)) continue;
      const Matrix& matrix = entry->second;
      const bool goes_on =
          std::holds_alternative<Linear>(op) && !runs.empty() && std::to_address(runs.back().end()) == matrix.data_;
      if (!goes_on) runs.emplace_back(matrix.data_, 0);
      runs.back() = {runs.back().data(), runs.back().size() + matrix.bytes()};
    }
    for (const std::span<std::byte> run : runs) nodes.divide(run, readers_);
  }
}

void Weights::load(std::span<const Op> ops, ThreadPool& pool) {
  Pages memory(missing_bytes(ops));
  std::map<Weight, Matrix> loaded;
  std::vector<Piece> pieces;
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
    matrix.memory_ = {memory.data(), memory.size()};
    const size_t panels = matrix.experts() * matrix.panels();
    for (size_t first = 0; first < panels; first += matrix.piece_panels()) {
      pieces.push_back({&matrix, first, std::min(first + matrix.piece_panels(), panels)});
    }
  }
  place({memory.data(), memory.size()}, ops, loaded, pool.nodes());
  // In rounds, so that the other models of a shared pool go on answering.
  const size_t round = 16 * pool.size();
  for (size_t start = 0; start < pieces.size(); start += round) {
    pool.share(std::min(round, pieces.size() - start), [&](size_t index) {
      const auto& [matrix, first, end] = pieces[start + index];
      matrix->load(first, end, matrix->data_ + first * matrix->format().bytes(), matrix->format().bytes());
    });
  }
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

std::optional<LentMatrix> Weights::lend(const Weight& weight) const {
  const Matrix* matrix = find(weight);
  if (matrix == nullptr || !matrix->is_resident()) return std::nullopt;
  return LentMatrix{matrix->memory_, static_cast<size_t>(matrix->data_ - matrix->memory_.data()), kernels_.panel_rows};
}

}  // namespace puna::cpu
