#include "formats/stored_tensors.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/pages.h"
#include "base/strings.h"

namespace puna {
namespace {

/// A page fault also maps the page's neighbours, up to a whole huge page of the file, so whole ones must be released.
/// Otherwise reading each range would bring back much of the range before it.
void release_windows(const MappedFile& file, size_t offset, size_t size) {
  const size_t first = offset / huge_page * huge_page;
  file.release(first, std::min(round_up(offset + size, huge_page), file.bytes().size()) - first);
}

class MappedData final : public TensorData {
 public:
  MappedData(std::shared_ptr<const MappedFile> file, size_t start) : file_(std::move(file)), start_(start) {}

  std::span<const std::byte> read(size_t offset, size_t size, std::vector<std::byte>& /*scratch*/) const override {
    return file_->bytes().subspan(start_ + offset, size);
  }

  void release(size_t offset, size_t size) const override { release_windows(*file_, start_ + offset, size); }

 private:
  std::shared_ptr<const MappedFile> file_;
  size_t start_;
};

Checkpoint map_tensors(const std::shared_ptr<const MappedFile>& file, FileHeader header) {
  const size_t file_size = file->bytes().size();
  const size_t data_size = file_size - std::min(file_size, header.data_start);
  std::ranges::sort(header.tensors, {}, &TensorRecord::offset);

  Checkpoint checkpoint{.metadata = std::move(header.metadata)};
  std::string_view previous_name;
  size_t previous_end = 0;
  for (const TensorRecord& record : header.tensors) {
    if (record.name.empty()) fail("the tensor at offset {} has an empty name", record.offset);
    const size_t size = stored_bytes(record);
    if (record.offset > data_size || size > data_size - record.offset) {
      fail("tensor {} takes {} bytes from offset {}, but the data ends at {}; the file is cut off or corrupt",
           quote(record.name), size, record.offset, data_size);
    }
    if (checkpoint.tensors.contains(record.name)) fail("there are two tensors named {}", quote(record.name));
    if (record.offset < previous_end) {
      fail("tensor {} starts at offset {} and overlaps {}, which ends at {}", quote(record.name), record.offset,
           quote(previous_name), previous_end);
    }
    checkpoint.tensors[record.name] = {record.name, record.type, record.shape,
                                       std::make_shared<MappedData>(file, header.data_start + record.offset)};
    previous_name = record.name;
    previous_end = record.offset + size;
  }
  return checkpoint;
}

}  // namespace

size_t stored_bytes(const TensorRecord& record) {
  // Low enough that the size in bytes cannot overflow either.
  constexpr size_t most_elements = size_t{1} << 48;
  size_t elements = 1;
  for (const size_t extent : record.shape) {
    if (extent == 0) fail("tensor {} has a zero dimension: {}", quote(record.name), format_shape(record.shape));
    if (extent > most_elements / elements) {
      fail("tensor {} has the shape {}, which is more than 2^48 elements", quote(record.name),
           format_shape(record.shape));
    }
    elements *= extent;
  }
  const size_t columns = record.shape.empty() ? 1 : record.shape.back();
  if (columns % record.type->block_size != 0) {
    fail("tensor {} has rows of {} elements, but {} needs a multiple of {}", quote(record.name), columns,
         record.type->name, record.type->block_size);
  }
  return record.type->bytes(elements);
}

Checkpoint open_stored_tensors(const std::filesystem::path& path,
                               const std::function<FileHeader(std::span<const std::byte>)>& read_header) {
  const auto file = std::make_shared<const MappedFile>(path);
  try {
    Checkpoint checkpoint = map_tensors(file, read_header(file->bytes()));
    file->release(0, file->bytes().size());
    return checkpoint;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

std::string describe_contents(std::span<const std::byte> bytes) {
  if (bytes.empty()) return "empty";
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()), std::min<size_t>(bytes.size(), 512));
  const std::string text = lower_case(start);
  if (start.starts_with("GGUF")) return "a GGUF file";
  if (start.starts_with("lmgg") || start.starts_with("tjgg") || start.starts_with("fmgg")) {
    return "in the older GGML format";
  }
  if (start.starts_with("PK\3\4")) return "a zip archive, such as a PyTorch checkpoint";
  if (text.starts_with("version https://git-lfs")) return "a Git LFS pointer; fetch the real file with `git lfs pull`";
  if (text.find("<!doctype html") != std::string::npos || text.find("<html") != std::string::npos) {
    return "an HTML page, probably saved in place of the download";
  }
  if (start.find(std::string_view("\0\0{\"", 4)) == 6) return "a safetensors file; name its folder instead";
  return fmt::format("a file that starts with {}", quote(start.substr(0, 16)));
}

}  // namespace puna
