#include "backends/vulkan/pipelines.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "backends/vulkan/arguments.h"
#include "backends/vulkan/shader_code.h"
#include "base/files.h"
#include "base/folders.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/strings.h"

namespace puna::vulkan {
namespace {

namespace fs = std::filesystem;

/// A cache that has grown past this, with the shaders of older builds, starts again.
constexpr size_t most_cache_bytes = size_t{256} << 20;

fs::path cache_file(const VkPhysicalDeviceProperties& properties) {
  const std::optional<std::string> home = environment_variable("HOME");
  const fs::path folder = environment_variable("XDG_CACHE_HOME").value_or(home ? *home + "/.cache" : "");
  return folder.empty()
             ? ""
             : folder / "puna" / fmt::format("vulkan-{:x}-{:x}.cache", properties.vendorID, properties.deviceID);
}

/// The driver knows its own versions, but may crash on a damaged file.
std::string head_for(std::string_view data) {
  Hash hash;
  hash.add(data);
  return fmt::format("puna pipelines 1 {:016x}\n", hash.value());
}

std::string read_cache(const fs::path& path) {
  try {
    const std::string whole = read_file(path, most_cache_bytes);
    std::string data = whole.substr(std::min(head_for("").size(), whole.size()));
    if (whole.starts_with(head_for(data))) return data;
    log::debug("{} is damaged, so the shaders are compiled again", path.string());
  } catch (const Error& error) {
    log::debug("the shaders are compiled anew: {}", error.what());
  }
  return "";
}

}  // namespace

Pipelines::Pipelines(const Context& context) : context_(context), file_(cache_file(context.card.properties)) {
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes};
  layout_ = context.make(vk().vkCreatePipelineLayout, vk().vkDestroyPipelineLayout,
                         {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                          .pushConstantRangeCount = 1,
                          .pPushConstantRanges = &range},
                         "make a pipeline layout");
  const std::string data = read_cache(file_);
  cache_ = context.make(vk().vkCreatePipelineCache, vk().vkDestroyPipelineCache,
                        {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                         .initialDataSize = data.size(),
                         .pInitialData = data.data()},
                        "make a pipeline cache");
}

VkPipeline Pipelines::find(std::string_view shader, const Constants& constants) {
  auto found = pipelines_.find({shader, constants});
  if (found == pipelines_.end()) found = pipelines_.try_emplace({shader, constants}, compile(shader, constants)).first;
  return found->second.get();
}

Handle<VkPipeline> Pipelines::compile(std::string_view shader, Constants constants) const {
  const Card& card = context_.card;
  const std::string action = fmt::format("compile the shader {}", shader);
  const std::span<const uint32_t> code = shader_code(shader);
  const Handle<VkShaderModule> module = context_.make(
      vk().vkCreateShaderModule, vk().vkDestroyShaderModule,
      {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size_bytes(), .pCode = code.data()},
      action);
  constants.insert(constants.begin(), card.subgroup_size);
  std::vector<VkSpecializationMapEntry> entries;
  entries.reserve(constants.size());
  for (uint32_t number = 0; number < constants.size(); ++number) entries.push_back({number, 4 * number, 4});
  const VkSpecializationInfo values{static_cast<uint32_t>(entries.size()), entries.data(), 4 * constants.size(),
                                    constants.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr, card.subgroup_size};
  const VkComputePipelineCreateInfo request{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, card.chooses_subgroup_size ? &size : nullptr,
                VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT, VK_SHADER_STAGE_COMPUTE_BIT, module.get(),
                "main", &values},
      .layout = layout_.get()};
  VkPipeline pipeline = nullptr;
  check(vk().vkCreateComputePipelines(context_.device(), cache_.get(), 1, &request, nullptr, &pipeline), action);
  return context_.own(pipeline, vk().vkDestroyPipeline);
}

void Pipelines::save() {
  if (file_.empty() || std::exchange(saved_, pipelines_.size()) == pipelines_.size()) return;
  try {
    size_t size = 0;
    check(vk().vkGetPipelineCacheData(context_.device(), cache_.get(), &size, nullptr), "size it");
    std::string data(size, '\0');
    check(vk().vkGetPipelineCacheData(context_.device(), cache_.get(), &size, data.data()), "read it");
    data.resize(size);
    if (data != read_cache(file_)) write_text_file(file_, head_for(data) + data);
  } catch (const std::exception& error) {
    log::debug("the pipeline cache was not saved: {}", error.what());
  }
}

}  // namespace puna::vulkan
