#include "engine/offload.h"

#include <algorithm>
#include <ranges>

#include "engine/memory_plan.h"
#include "program/layer_names.h"

namespace puna {
namespace {

using Names = std::set<std::string, std::less<>>;

/// A model's weights, by the parts in which they move.
struct Parts {
  Names tables;                // that are only looked up, which costs the host next to nothing
  std::vector<Names> experts;  // by layer
  std::vector<Names> layers;   // the output is the last
};

Parts find_parts(const Program& program) {
  Parts parts;
  Names output;
  for (const Op& op : program.ops) {
    for (const Weight& weight : operands(op).weights) {
      const std::optional<size_t> block = block_of(weight->name);
      parts.layers.resize(std::max(parts.layers.size(), block ? *block + 1 : 0));
      parts.experts.resize(parts.layers.size());
      if (block && std::holds_alternative<Experts>(op)) parts.experts[*block].insert(weight->name);
      (block ? parts.layers[*block] : parts.layers.empty() ? parts.tables : output).insert(weight->name);
    }
  }
  std::erase_if(parts.tables, [&](const std::string& name) { return output.contains(name); });
  parts.layers.push_back(std::move(output));
  return parts;
}

class Chooser {
 public:
  Chooser(const Program& program, const OffloadOptions& options)
      : parts_(find_parts(program)),
        share_{.has_state = !options.offloads_state, .lends = options.streams, .expert_cache = options.expert_cache} {
    // Whoever gives the GPU no layers does not expect its memory to be taken.
    if (options.layers == 0U && !options.expert_cache.bytes) share_.expert_cache.bytes = 0;
    apply_overrides(parts_.tables, options.overrides);
    for (const Names& layer : parts_.layers) apply_overrides(layer, options.overrides);
    for (const Names& experts :
         parts_.experts | std::views::take(std::min(options.host_expert_layers, parts_.experts.size())))
      move(experts, share_);
    const size_t layers = parts_.layers.size();
    const size_t host_layers = layers - std::min(layers, options.layers.value_or(layers));
    for (size_t layer = 0; layer < host_layers; ++layer) move(parts_.layers[layer], share_);
    if (host_layers > 0) move(parts_.tables, share_);

    order_.push_back(&parts_.tables);
    if (options.layers || !options.fits) return;
    for (const auto* kind : {&parts_.experts, &parts_.layers}) {
      for (const Names& part : *kind) order_.push_back(&part);
    }
  }

  size_t movable_parts() const { return order_.size(); }

  /// The tables and the experts.
  size_t parts_before_layers() const { return std::min(order_.size(), 1 + parts_.experts.size()); }

  HostShare with_moved(size_t count) const {
    HostShare share = share_;
    for (const Names* part : std::span(order_).first(count)) move(*part, share);
    return share;
  }

 private:
  void apply_overrides(const Names& names, std::span<const TensorOverride> overrides) {
    std::vector<ByteRange> matches;
    for (const std::string& name : names) {
      const auto first = std::ranges::find_if(overrides, [&](const TensorOverride& each) {
        each.pattern.find_all(name, matches);
        return !matches.empty();
      });
      if (first != overrides.end()) (first->is_on_host ? share_.weights : pinned_).insert(name);
    }
  }

  void move(const Names& part, HostShare& share) const {
    std::ranges::set_difference(part, pinned_, std::inserter(share.weights, share.weights.end()));
  }

  Parts parts_;
  HostShare share_;
  Names pinned_;  // to the GPU
  std::vector<const Names*> order_;
};

}  // namespace

size_t count_layers(const Program& program) { return find_parts(program).layers.size(); }

HostShare requested_host_share(const Program& program, const OffloadOptions& options) {
  return Chooser(program, options).with_moved(0);
}

HostShare choose_host_share(Program program, std::span<Device* const> devices, const DecoderLimits& limits,
                            const OffloadOptions& options) {
  const Chooser chooser(program, options);
  const auto fits = [&](HostShare share) {
    program.host_share = std::move(share);
    return fits_on_first(program, devices, limits);
  };
  // Streaming needs room of its own, so the first parts to move may free none.
  for (const size_t count : {size_t{0}, size_t{1}}) {
    if (fits(chooser.with_moved(count))) return program.host_share;
  }
  program.host_share = chooser.with_moved(chooser.parts_before_layers());
  require_room_for_expert_cache(program, devices, limits);
  for (const bool lends : {options.streams, false}) {
    const auto share = [&](size_t count) {
      HostShare moved = chooser.with_moved(count);
      moved.lends = lends;
      return moved;
    };
    const auto counts = std::views::iota(size_t{1}, chooser.movable_parts() + 1);
    const auto least = std::ranges::partition_point(counts, [&](size_t count) { return !fits(share(count)); });
    if (least != counts.end()) return share(*least);
  }
  return chooser.with_moved(chooser.movable_parts());
}

}  // namespace puna
