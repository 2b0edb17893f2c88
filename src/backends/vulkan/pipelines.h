#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "backends/vulkan/context.h"

namespace puna::vulkan {

/// A shader's constants, from number 1 on. Number 0 is the size of a subgroup.
using Constants = std::vector<uint32_t>;

/// Has the driver compile each shader for the constants that it is used with, and keeps the results on disk.
class Pipelines {
 public:
  explicit Pipelines(const Context& context);

  VkPipelineLayout layout() const { return layout_.get(); }
  VkPipeline find(std::string_view shader, const Constants& constants);
  /// Does nothing unless there are new ones, and never fails.
  void save();

 private:
  Handle<VkPipeline> compile(std::string_view shader, Constants constants) const;

  const Context& context_;
  std::filesystem::path file_;  // empty if the user has no folder for caches
  Handle<VkPipelineLayout> layout_;
  Handle<VkPipelineCache> cache_;
  std::map<std::pair<std::string_view, Constants>, Handle<VkPipeline>> pipelines_;
  size_t saved_ = 0;
};

}  // namespace puna::vulkan
