#include "backends/cuda/weights.h"

#include <algorithm>
#include <utility>

#include "base/machine.h"
#include "base/thread_pool.h"

namespace puna::cuda {
namespace {

std::span<const uint32_t> codebook_of(const TensorType& type) {
  return {type.codebook, size_t{1} << type.layout.index_bits};
}

/// Calls `visit(address, bytes)` for each thing in `holdings`.
void for_each_holding(auto& holdings, const auto& visit) {
  const auto add = [&](auto& address, size_t bytes) { visit(address, round_up(bytes, memory_alignment)); };
  for (auto& [weight, address] : holdings.matrices) add(address, matrix_bytes(*weight));
  for (auto& [weight, address] : holdings.vectors) add(address, weight->elements() * sizeof(float));
  for (auto& [type, address] : holdings.codebooks) add(address, codebook_of(*type).size_bytes());
  for (auto& [values, address] : holdings.constants) add(address, values.size() * sizeof(float));
}

template <typename Element, typename Key>
const Element* address_in(const std::map<Key, std::byte*>& addresses, const Key& key) {
  const auto entry = addresses.find(key);
  return entry == addresses.end() ? nullptr : reinterpret_cast<const Element*>(entry->second);
}

void upload_matrices(const std::map<Weight, std::byte*>& matrices, const Gpu& gpu) {
  struct Piece {
    PanelMatrix matrix;
    size_t stride;
    size_t first;
    size_t end;
    std::byte* target;
  };
  std::vector<Piece> pieces;
  size_t total = 0;
  for (const auto& [weight, address] : matrices) {
    const PanelMatrix matrix(*weight, panel_rows);
    const size_t stride = describe_matrix(*weight).panel_bytes;
    const size_t panels = matrix.experts() * matrix.panels();
    for (size_t first = 0; first < panels; first += matrix.piece_panels())
      pieces.push_back(
          {matrix, stride, first, std::min(first + matrix.piece_panels(), panels), address + first * stride});
    total += panels * stride;
  }
  // Starting a thread takes longer than packing a few megabytes.
  ThreadPool pool(std::min(usable_cores(), 1 + (total >> 24)));
  std::vector<std::vector<std::byte>> staging(pool.size());
  pool.run(pool.size(), [&](ThreadPool::Worker& worker) {
    worker.share(pieces.size(), [&](size_t index) {
      const auto& [matrix, stride, first, end, target] = pieces[index];
      std::vector<std::byte>& packed = staging[worker.index()];
      packed.assign((end - first) * stride, {});
      matrix.load(first, end, packed.data(), stride);
      gpu.write(target, packed);
    });
  });
}

}  // namespace

Matrix describe_matrix(const Tensor& tensor) {
  const PanelMatrix matrix(tensor, panel_rows);
  const TensorType& type = *tensor.type;
  const int float_format = &type == &types::f32 ? f32_format : &type == &types::f16 ? f16_format : bf16_format;
  return {.panel_bytes = type.is_float() ? type.bytes(round_up(tensor.columns(), slice_columns)) * panel_rows
                                         : matrix.format().bytes(),
          .rows = static_cast<int>(matrix.rows()),
          .panel_count = static_cast<int>(matrix.panels()),
          .columns = static_cast<int>(tensor.columns()),
          .format =
              type.is_float() ? float_format : first_integer_format + static_cast<int>(matrix.format().layout_index())};
}

size_t matrix_bytes(const Tensor& tensor) {
  const PanelMatrix matrix(tensor, panel_rows);
  return matrix.experts() * matrix.panels() * describe_matrix(tensor).panel_bytes;
}

Weights::Holdings Weights::missing(std::span<const Op> ops, const Bindings& bindings) const {
  Holdings wanted;
  const auto want = [&](auto kind, const auto& key) {
    if (!(held_.*kind).contains(key)) (wanted.*kind).try_emplace(key);
  };
  for (const Op& op : ops) {
    std::vector<Weight> matrices = multiplied_weights(op);
    if (const auto* embed = std::get_if<Embed>(&op)) matrices.push_back(embed->table);
    if (const auto* angles = std::get_if<RopeAngles>(&op)) want(&Holdings::constants, angles->frequencies);
    for (const Weight& weight : operands(op).weights) {
      if (std::ranges::find(matrices, weight) == matrices.end()) want(&Holdings::vectors, weight);
    }
    for (const Weight& weight : matrices) {
      if (!bindings.lent.contains(weight)) want(&Holdings::matrices, weight);
      if (weight->type->codebook != nullptr) want(&Holdings::codebooks, weight->type);
      if (!weight->multipliers.empty()) want(&Holdings::constants, weight->multipliers);
    }
  }
  return wanted;
}

size_t Weights::missing_bytes(std::span<const Op> ops, const Bindings& bindings) const {
  size_t total = 0;
  const Holdings wanted = missing(ops, bindings);
  for_each_holding(wanted, [&](const std::byte* /*address*/, size_t bytes) { total += bytes; });
  return total;
}

void Weights::load(std::span<const Op> ops, const Bindings& bindings, const Gpu& gpu, Memory memory) {
  Holdings added = missing(ops, bindings);
  std::byte* next = memory.get();
  for_each_holding(added, [&](std::byte*& address, size_t bytes) { address = std::exchange(next, next + bytes); });
  upload_matrices(added.matrices, gpu);
  for (const auto& [weight, address] : added.vectors) {
    const std::vector<float> values = weight->to_floats();
    gpu.write(address, std::as_bytes(std::span(values)));
  }
  for (const auto& [type, address] : added.codebooks) gpu.write(address, std::as_bytes(codebook_of(*type)));
  for (const auto& [values, address] : added.constants) gpu.write(address, std::as_bytes(std::span(values)));
  held_.matrices.merge(added.matrices);
  held_.vectors.merge(added.vectors);
  held_.codebooks.merge(added.codebooks);
  held_.constants.merge(added.constants);
  memory_.push_back(std::move(memory));
}

Matrix Weights::matrix(const Weight& weight) const {
  Matrix matrix = describe_matrix(*weight);
  matrix.panels = address_in<std::byte>(held_.matrices, weight);
  matrix.codebook = address_in<uint32_t>(held_.codebooks, weight->type);
  matrix.multipliers = weight->multipliers.empty() ? nullptr : constants(weight->multipliers);
  return matrix;
}

const float* Weights::vector(const Weight& weight) const { return address_in<float>(held_.vectors, weight); }

const float* Weights::constants(const std::vector<float>& values) const {
  return address_in<float>(held_.constants, values);
}

}  // namespace puna::cuda
