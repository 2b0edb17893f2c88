#pragma once

#include <vector>

#include "engine/limits.h"
#include "media/patches.h"
#include "program/executor.h"

namespace puna {

/// Runs a projector's program, on one image at a time.
class ImageEncoder {
 public:
  static DecoderLimits limits_for(size_t most_patches, const PatchRules& rules);

  /// Loads the weights. Fails first if they and the largest image cannot fit in memory.
  ImageEncoder(Program program, std::span<Device* const> devices, size_t most_patches, const PatchRules& rules);

  /// A row for each of its tokens.
  std::vector<float> encode(const Image& image);
  const Plan& plan() const { return executor_.plan(); }
  /// Of the host's memory, which it takes only once an image comes.
  size_t untouched_bytes() const;

 private:
  void write_places(const Patches& patches);
  void write_corners(const Patches& patches);
  /// Passes over an input that the program lacks.
  template <typename Element>
  void write(std::string_view name, const std::vector<Element>& values);

  PatchRules rules_;
  size_t blocks_;
  Executor executor_;
};

}  // namespace puna
