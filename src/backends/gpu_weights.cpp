#include "backends/gpu_weights.h"

#include <algorithm>
#include <utility>

#include "backends/panels/restack.h"
#include "base/machine.h"
#include "base/thread_pool.h"

namespace puna {
namespace {

std::span<const uint32_t> codebook_of(const TensorType& type) {
  return {type.codebook, size_t{1} << type.layout.index_bits};
}

template <typename Element, typename Key>
const Element* address_in(const std::map<Key, std::byte*>& addresses, const Key& key) {
  const auto entry = addresses.find(key);
  return entry == addresses.end() ? nullptr : reinterpret_cast<const Element*>(entry->second);
}

}  // namespace

size_t GpuWeights::matrix_bytes(const Tensor& matrix) const {
  const PanelMatrix cut(matrix, layout_.panel_rows);
  return cut.experts() * cut.panels() * layout_.panel_bytes(matrix);
}

size_t GpuWeights::expert_bytes(const Tensor& stack) const {
  return PanelMatrix(stack, layout_.panel_rows).panels() * layout_.panel_bytes(stack);
}

void GpuWeights::write_expert(const Tensor& stack, const std::optional<LentMatrix>& lent, size_t expert, Buffer& target,
                              size_t offset) {
  const PanelMatrix own(stack, layout_.panel_rows);
  const PanelMatrix hosts(stack, lent ? lent->panel_rows : layout_.panel_rows);
  const size_t stride = layout_.panel_bytes(stack);
  const size_t source_bytes = hosts.panels() * hosts.format().bytes();
  const std::span<const std::byte> source =
      lent ? lent->memory.subspan(lent->offset + expert * source_bytes, source_bytes) : std::span<const std::byte>();
  if (lent && lent->panel_rows == layout_.panel_rows && stride == hosts.format().bytes())
    return target.write(offset, source);
  // A piece stays in the processor's cache between its two copies.
  const size_t piece_panels = divide_up(size_t{256} << 10, stride);
  for (size_t first = 0; first < own.panels(); first += piece_panels) {
    const size_t count = std::min(piece_panels, own.panels() - first);
    piece_.assign(count * stride, {});
    if (lent) {
      for (size_t panel = 0; panel < count; ++panel)
        restack_panel(hosts, source.data(), own.format(), first + panel, piece_.data() + panel * stride);
    } else {
      own.pack(expert * own.panels() + first, expert * own.panels() + first + count, piece_.data(), stride);
    }
    target.write(offset + first * stride, piece_);
  }
}

std::vector<std::pair<std::byte**, size_t>> GpuWeights::list(Holdings& holdings) const {
  std::vector<std::pair<std::byte**, size_t>> all;
  const auto add = [&](std::byte*& address, size_t bytes) { all.emplace_back(&address, round_up(bytes, alignment)); };
  for (auto& [weight, address] : holdings.matrices) add(address, matrix_bytes(*weight));
  for (auto& [weight, address] : holdings.vectors) add(address, weight->elements() * sizeof(float));
  for (auto& [type, address] : holdings.codebooks) add(address, codebook_of(*type).size_bytes());
  for (auto& [values, address] : holdings.constants) add(address, values.size() * sizeof(float));
  return all;
}

void GpuWeights::upload_matrices(const std::map<Weight, std::byte*>& matrices, const Uploader& uploader) const {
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
    const PanelMatrix matrix(*weight, layout_.panel_rows);
    const size_t stride = layout_.panel_bytes(*weight);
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
      uploader.write(target, packed);
    });
  });
}

GpuWeights::Holdings GpuWeights::missing(std::span<const Op> ops, const Bindings& bindings) const {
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
      if (!bindings.lent.contains(weight) && !bindings.slotted.contains(weight)) want(&Holdings::matrices, weight);
      if (weight->type->codebook != nullptr) want(&Holdings::codebooks, weight->type);
      if (!weight->multipliers.empty()) want(&Holdings::constants, weight->multipliers);
    }
  }
  return wanted;
}

size_t GpuWeights::missing_bytes(std::span<const Op> ops, const Bindings& bindings) const {
  size_t total = 0;
  Holdings wanted = missing(ops, bindings);
  for (const auto& [address, bytes] : list(wanted)) total += bytes;
  return total;
}

void GpuWeights::load(std::span<const Op> ops, const Bindings& bindings, const Uploader& uploader) {
  Holdings added = missing(ops, bindings);
  const auto all = list(added);
  for (size_t first = 0, end = 0; first < all.size();) {
    size_t bytes = all[end++].second;
    while (end < all.size() && bytes + all[end].second <= uploader.most_bytes) bytes += all[end++].second;
    for (std::byte* next = uploader.allocate(bytes); first < end; next += all[first++].second) *all[first].first = next;
  }
  upload_matrices(added.matrices, uploader);
  for (const auto& [weight, address] : added.vectors) {
    const std::vector<float> values = weight->to_floats();
    uploader.write(address, std::as_bytes(std::span(values)));
  }
  for (const auto& [type, address] : added.codebooks) uploader.write(address, std::as_bytes(codebook_of(*type)));
  for (const auto& [values, address] : added.constants) uploader.write(address, std::as_bytes(std::span(values)));
  held_.matrices.merge(added.matrices);
  held_.vectors.merge(added.vectors);
  held_.codebooks.merge(added.codebooks);
  held_.constants.merge(added.constants);
}

const std::byte* GpuWeights::panels(const Weight& weight) const {
  return address_in<std::byte>(held_.matrices, weight);
}
const uint32_t* GpuWeights::codebook(const TensorType& type) const {
  return address_in<uint32_t>(held_.codebooks, &type);
}
const float* GpuWeights::vector(const Weight& weight) const { return address_in<float>(held_.vectors, weight); }

const float* GpuWeights::constants(const std::vector<float>& values) const {
  return address_in<float>(held_.constants, values);
}

}  // namespace puna
