#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "backends/panels/matrix.h"
#include "program/device.h"

namespace puna {

/// All that ops read on a GPU and that never changes, with one copy of each.
class GpuWeights {
 public:
  /// Of each thing that it holds.
  static constexpr size_t alignment = 256;

  struct Layout {
    size_t panel_rows;
    size_t (*panel_bytes)(const Tensor& matrix);  // with any padding
  };

  /// The device's part in loading.
  struct Uploader {
    size_t most_bytes = SIZE_MAX;  // of one allocation
    std::function<std::byte*(size_t bytes)> allocate;
    std::function<void(std::byte* target, std::span<const std::byte> bytes)> write;  // from several threads at once
  };

  explicit GpuWeights(Layout layout) : layout_(layout) {}

  size_t matrix_bytes(const Tensor& matrix) const;
  size_t expert_bytes(const Tensor& stack) const;
  /// See Device::upload_expert. The host makes the panels.
  void write_expert(const Tensor& stack, const std::optional<LentMatrix>& lent, size_t expert, Buffer& target,
                    size_t offset);
  /// What `load` would add.
  size_t missing_bytes(std::span<const Op> ops, const Bindings& bindings) const;
  /// The files' pages are released as it goes.
  void load(std::span<const Op> ops, const Bindings& bindings, const Uploader& uploader);

  /// Each of these is null for what is not loaded.
  const std::byte* panels(const Weight& weight) const;
  const uint32_t* codebook(const TensorType& type) const;
  const float* vector(const Weight& weight) const;
  const float* constants(const std::vector<float>& values) const;

 private:
  /// Each with its address, once it has one.
  struct Holdings {
    std::map<Weight, std::byte*> matrices;
    std::map<Weight, std::byte*> vectors;
    std::map<const TensorType*, std::byte*> codebooks;
    std::map<std::vector<float>, std::byte*> constants;
  };

  Holdings missing(std::span<const Op> ops, const Bindings& bindings) const;
  /// The address and the size of each.
  std::vector<std::pair<std::byte**, size_t>> list(Holdings& holdings) const;
  void upload_matrices(const std::map<Weight, std::byte*>& matrices, const Uploader& uploader) const;

  Layout layout_;
  Holdings held_;
  std::vector<std::byte> piece_;  // of an expert on its way
};

}  // namespace puna
