#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/error.h"
#include "formats/checkpoint.h"

namespace puna::fuzzing {

/// Opens the bytes as a file and reads all that it claims to hold. Only an Error of one line may come of it.
inline void read_model_file(std::span<const uint8_t> bytes, Checkpoint (*open)(const std::filesystem::path&)) {
  static const int file = memfd_create("model", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) < 0) std::abort();
  try {
    const Checkpoint checkpoint = open(fmt::format("/proc/self/fd/{}", file));
    for (const auto& [key, value] : checkpoint.metadata.entries()) describe(value);
    for (const auto& [name, tensor] : checkpoint.tensors) {
      if (tensor.bytes() > bytes.size()) std::abort();
      if (tensor.type->is_supported()) tensor.to_floats();
    }
  } catch (const Error& error) {
    if (std::string_view(error.what()).find_first_of("\n\x1b") != std::string_view::npos) std::abort();
  }
}

}  // namespace puna::fuzzing
