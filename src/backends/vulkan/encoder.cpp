#include "backends/vulkan/encoder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "backends/vulkan/queue.h"

namespace puna::vulkan {

void Encoder::add(const Op& op) {
  scratch_ = 0;
  std::visit(
      [this]<typename Kind>(const Kind& kind) {
        if constexpr (Encodable<Kind>) encode(kind, *this);
      },
      op);
}

Region Encoder::region(const Value& value) const {
  if (!value || is_survey()) return {};
  return {reinterpret_cast<Address>(bindings_.at<std::byte>(value)), value.bytes(rows_)};
}

Region Encoder::take(size_t bytes) {
  const size_t offset = std::exchange(scratch_, scratch_ + round_up(bytes, cache_line));
  most_scratch_ = std::max(most_scratch_, scratch_);
  return {reinterpret_cast<Address>(bindings_.scratch) + offset, bytes};
}

Address Encoder::note(Region region, bool writes) {
  if (region.bytes > 0) accesses_.push_back({region.address, region.bytes, writes});
  return region.address;
}

/// The first byte of a stream stands for all its blocks.
StreamBlocks Encoder::note(const Stream& stream, bool writes) {
  if (is_survey()) return {};
  const StreamAddress blocks = bindings_.at(stream);
  return {note(Region{reinterpret_cast<Address>(blocks.first), 1}, writes), read(stream.places), read(stream.blocks),
          to_uint(blocks.stride), to_uint(stream.blocks.width)};
}

Matrix Encoder::matrix(const Weight& weight) const {
  const PanelMatrix cut(*weight, panel_rows);
  const auto slotted = bindings_.slotted.find(weight);
  const bool is_slotted = slotted != bindings_.slotted.end();
  return {.panels = reinterpret_cast<Address>(is_slotted ? slotted->second.table : target_.weights.panels(weight)),
          .codebook = reinterpret_cast<Address>(target_.weights.codebook(*weight->type)),
          .multipliers = weight->multipliers.empty() ? 0 : constants(weight->multipliers),
          .panel_bytes = to_uint(panel_bytes(*weight)),
          .rows = to_uint(cut.rows()),
          .columns = to_uint(weight->columns()),
          .experts = to_uint(cut.experts()),
          .slot_offset = is_slotted ? to_uint(slotted->second.offset) : unslotted};
}

void Encoder::dispatch_bytes(std::string_view shader, std::span<const std::byte> arguments, Groups groups,
                             const Constants& constants) {
  const std::vector<Access> accesses = std::exchange(accesses_, {});
  const Grid grid{to_uint(groups.x), to_uint(groups.y), to_uint(groups.z), to_uint(groups.x * groups.y * groups.z)};
  if (is_survey() || grid.count == 0) return;
  VkCommandBuffer commands = target_.commands;
  if (hazards_.add(accesses)) add_shader_barrier(commands);
  std::array<std::byte, push_bytes> pushed{};
  std::memcpy(pushed.data(), &grid, sizeof(grid));
  std::ranges::copy(arguments, pushed.begin() + sizeof(grid));
  vk().vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, target_.pipelines->find(shader, constants));
  vk().vkCmdPushConstants(commands, target_.pipelines->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes,
                          pushed.data());
  const size_t lines = divide_up(grid.count, card().properties.limits.maxComputeWorkGroupCount[0]);
  vk().vkCmdDispatch(commands, to_uint(divide_up(grid.count, lines)), to_uint(lines), 1);
}

}  // namespace puna::vulkan
