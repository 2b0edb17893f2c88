#pragma once

#include "runtime/loaded_model.h"

namespace puna {

/// The memory that several models keep to together: a GPU's if they would use one, and otherwise the host's.
class SharedMemory {
 public:
  /// With no `bytes`, most of what is free now. `models` is how many should fit if they are small.
  SharedMemory(const HardwareOptions& hardware, std::optional<size_t> bytes, size_t models);

  size_t bytes() const { return bytes_; }

  /// Limits the options to the model's share, which is returned. That is an equal part of the whole; or less, if the
  /// model cannot use as much; or more, if its weights and one useful context need it. It does not depend on what else
  /// is loaded, so a model gets the same context each time.
  size_t allot(const std::filesystem::path& model, LoadOptions& options) const;

 private:
  bool is_gpu_ = false;
  size_t bytes_ = 0;
  size_t models_;
};

}  // namespace puna
