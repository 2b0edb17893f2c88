#include "backends/vulkan/queue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/pages.h"

namespace puna::vulkan {
namespace {

constexpr size_t staging_bytes = size_t{16} << 20;
/// Far more than a step takes on any GPU. A driver should report a hang sooner by itself.
constexpr uint64_t patience_nanoseconds = 300'000'000'000;

constexpr VkPipelineStageFlags working = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

void add_barrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkAccessFlags written,
                 VkPipelineStageFlags after, VkAccessFlags used) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, used};
  vk().vkCmdPipelineBarrier(commands, before, after, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void add_full_barrier(VkCommandBuffer commands) {
  add_barrier(commands, working, writes, working, writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

}  // namespace

void add_shader_barrier(VkCommandBuffer commands) {
  add_barrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
              VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

Queue::Queue(Context& context)
    : context_(context),
      pool_(context.make(
          vk().vkCreateCommandPool, vk().vkDestroyCommandPool,
          {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = context.card.queue_family},
          "make a command pool")),
      fence_(context.make(vk().vkCreateFence, vk().vkDestroyFence, {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                          "make a fence")),
      staging_(std::make_shared<Allocation>(context, std::min(staging_bytes, context.card.most_buffer_bytes),
                                            context.memory_types().upload, true)) {
  vk().vkGetDeviceQueue(context.device(), context.card.queue_family, 0, &queue_);
}

Queue::~Queue() {
  if (loss_.empty()) vk().vkDeviceWaitIdle(context_.device());
}

void Queue::require(VkResult result, std::string_view action) {
  try {
    check(result, action);
  } catch (const Error& error) {
    if (result != VK_ERROR_DEVICE_LOST) context_.abandon();
    // What has run and what has not is unknown, so no later result could be trusted.
    loss_ = fmt::format("{} has failed, and the model must be loaded again: {}. If a long prompt did this, lower -ub",
                        context_.name, error.what());
    throw Error(loss_);
  }
}

Commands Queue::begin() {
  if (!loss_.empty()) throw Error(loss_);
  const VkCommandBufferAllocateInfo request{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_.get(),
                                            VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
  VkCommandBuffer made = nullptr;
  check(vk().vkAllocateCommandBuffers(context_.device(), &request, &made), "make a command buffer");
  Commands commands(made, [&context = context_, pool = pool_](VkCommandBuffer own) {
    if (!context.is_abandoned()) vk().vkFreeCommandBuffers(context.device(), pool.get(), 1, &own);
  });
  const VkCommandBufferBeginInfo start{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk().vkBeginCommandBuffer(made, &start), "start a command buffer");
  add_full_barrier(made);
  return commands;
}

Commands Queue::record(const Recording& recording) {
  Commands commands = begin();
  recording(commands.get());
  check(vk().vkEndCommandBuffer(commands.get()), "record commands");
  return commands;
}

VkCommandBuffer Queue::transfer(std::initializer_list<Access> accesses) {
  if (!transfers_) transfers_ = begin();
  if (hazards_.add(accesses)) add_full_barrier(transfers_.get());
  return transfers_.get();
}

void Queue::clear(const Memory& memory) {
  vk().vkCmdFillBuffer(transfer({{memory->address, memory->size, true}}), memory->buffer.get(), 0, memory->size, 0);
  in_use_.push_back(memory);
}

void Queue::copy(const Memory& from, size_t from_offset, const Memory& to, size_t to_offset, size_t size) {
  if (size == 0) return;
  const VkBufferCopy region{from_offset, to_offset, size};
  vk().vkCmdCopyBuffer(transfer({{from->address + from_offset, size, false}, {to->address + to_offset, size, true}}),
                       from->buffer.get(), to->buffer.get(), 1, &region);
  in_use_.insert(in_use_.end(), {from, to});
}

void Queue::write(const Memory& memory, size_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (staged_ == staging_->size) finish();
    const size_t size = std::min(bytes.size(), staging_->size - staged_);
    std::ranges::copy(bytes.first(size), staging_->mapping + staged_);
    copy(staging_, staged_, memory, offset, size);
    staged_ = round_up(staged_ + size, 16);
    offset += size;
    bytes = bytes.subspan(size);
  }
}

void Queue::submit(const Commands& last, VkFence fence) {
  if (!loss_.empty()) throw Error(loss_);
  if (transfers_) require(vk().vkEndCommandBuffer(transfers_.get()), "record copies");
  hazards_.clear();
  std::array<VkCommandBuffer, 2> list{};
  VkSubmitInfo request{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .pCommandBuffers = list.data()};
  for (const Commands& commands : {std::exchange(transfers_, nullptr), last}) {
    if (!commands) continue;
    list.at(request.commandBufferCount++) = commands.get();
    in_use_.push_back(commands);
  }
  require(vk().vkQueueSubmit(queue_, 1, &request, fence), "start work");
}

void Queue::run(const Commands& commands) { submit(commands, nullptr); }

void Queue::finish() {
  if (in_use_.empty()) return;
  add_barrier(transfer({}), working, writes, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  VkFence fence = fence_.get();
  submit(nullptr, fence);
  const uint64_t patience = context_.card.kind == GpuClass::software ? UINT64_MAX : patience_nanoseconds;
  require(vk().vkWaitForFences(context_.device(), 1, &fence, VK_TRUE, patience), "finish work");
  require(vk().vkResetFences(context_.device(), 1, &fence), "reset a fence");
  in_use_.clear();
  staged_ = 0;
}

Seconds Queue::time(const Recording& recording) {
  if (!context_.card.has_timestamps) fail("{} cannot time its work", context_.name);
  const Handle<VkQueryPool> times = context_.make(
      vk().vkCreateQueryPool, vk().vkDestroyQueryPool,
      {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = 2},
      "make timers");
  finish();
  run(record([&](VkCommandBuffer commands) {
    vk().vkCmdResetQueryPool(commands, times.get(), 0, 2);
    vk().vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, times.get(), 0);
    recording(commands);
    vk().vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, times.get(), 1);
  }));
  finish();
  std::array<uint64_t, 2> ticks{};
  check(vk().vkGetQueryPoolResults(context_.device(), times.get(), 0, 2, sizeof(ticks), ticks.data(), sizeof(uint64_t),
                                   VK_QUERY_RESULT_64_BIT),
        "read timers");
  return Seconds(static_cast<double>(ticks[1] - ticks[0]) * context_.card.properties.limits.timestampPeriod * 1e-9);
}

}  // namespace puna::vulkan
