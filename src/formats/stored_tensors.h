#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/mapped_file.h"
#include "formats/checkpoint.h"

/// What the readers of all file formats share.
namespace puna {

constexpr size_t most_tensors_per_file = size_t{1} << 20;
constexpr size_t largest_header = size_t{256} << 20;

/// A tensor as a file's header describes it. Nothing in it is checked yet.
struct TensorRecord {
  std::string name;
  const TensorType* type;
  Shape shape;
  uint64_t offset;  // from the start of the data
};

struct FileHeader {
  Metadata metadata;
  std::vector<TensorRecord> tensors;
  size_t data_start = 0;
};

/// Fails for a zero dimension, rows that are not whole blocks, or a size that overflows.
size_t stored_bytes(const TensorRecord& record);

/// Maps a file, reads its header, and checks that the tensors have distinct names, lie inside the file and do not
/// overlap. Every error is given the file's name.
Checkpoint open_stored_tensors(const std::filesystem::path& path,
                               const std::function<FileHeader(std::span<const std::byte>)>& read_header);

/// What a file of the wrong format seems to be, to follow "it is": "an HTML page, ...".
std::string describe_contents(std::span<const std::byte> bytes);

}  // namespace puna
