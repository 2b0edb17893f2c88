#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "formats/gguf.h"
#include "formats/gguf_layout.h"
#include "formats/stored_tensors.h"

namespace puna {
namespace {

template <typename Number>
void append(std::string& header, const Number& value) {
  header.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void append(std::string& header, const std::string& text) {
  append(header, uint64_t{text.size()});
  header += text;
}

template <typename Item>
void append(std::string& header, const std::vector<Item>& items) {
  append(header, uint64_t{items.size()});
  for (const Item& item : items) append(header, item);
}

void append_entry(std::string& header, const std::string& key, const MetadataValue& value) {
  if (key.empty()) fail("a GGUF key cannot be empty");
  append(header, key);
  if (value.index() >= gguf::scalar_count) append(header, gguf::array_id);
  append(header, gguf::scalar_id(value.index() % gguf::scalar_count));
  std::visit([&](const auto& stored) { append(header, stored); }, value);
}

void append_record(std::string& header, const TensorRecord& record) {
  constexpr size_t longest_name = 63;  // that llama.cpp reads
  if (record.name.empty() || record.name.size() > longest_name) {
    fail("the name of tensor {} has {} bytes, but GGUF allows 1 to {}", quote(record.name), record.name.size(),
         longest_name);
  }
  if (record.shape.size() > gguf::most_dimensions) {
    fail("tensor {} has {} dimensions, but GGUF allows {}", quote(record.name), record.shape.size(),
         gguf::most_dimensions);
  }
  if (find_tensor_type(record.type->id) != record.type) {
    fail("tensor {} has the type {}, which GGUF lacks", quote(record.name), record.type->name);
  }
  append(header, record.name);
  append(header, static_cast<uint32_t>(record.shape.size()));
  for (size_t axis = record.shape.size(); axis-- > 0;) append(header, uint64_t{record.shape[axis]});
  append(header, record.type->id);
  append(header, record.offset);
}

void write_tensor(AtomicFile& file, const Tensor& tensor, Progress& progress) {
  constexpr size_t bytes_at_a_time = size_t{4} << 20;
  const size_t step = std::max<size_t>(bytes_at_a_time / tensor.row_bytes(), 1);
  std::vector<std::byte> scratch;
  for (size_t first = 0; first < tensor.rows(); first += step) {
    const size_t count = std::min(step, tensor.rows() - first);
    file.write(tensor.read_rows(first, count, scratch));
    tensor.release_rows(first, count);
    progress.advance(count * tensor.row_bytes());
  }
}

}  // namespace

void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path) {
  constexpr uint32_t version = 3;
  const size_t alignment = gguf::alignment(checkpoint.metadata);
  std::string header(gguf::magic);
  append(header, version);
  append(header, uint64_t{checkpoint.tensors.size()});
  append(header, uint64_t{checkpoint.metadata.entries().size()});
  for (const auto& [key, value] : checkpoint.metadata.entries()) append_entry(header, key, value);
  size_t data_size = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const TensorRecord record{name, tensor.type, tensor.shape, data_size};
    append_record(header, record);
    data_size += gguf::round_up(stored_bytes(record), alignment);
  }

  AtomicFile file(path);
  const auto pad = [&](size_t size) { file.write(std::string(gguf::round_up(size, alignment) - size, '\0')); };
  file.write(header);
  pad(header.size());
  Progress progress(path.filename().string(), data_size);
  for (const auto& [name, tensor] : checkpoint.tensors) {
    write_tensor(file, tensor, progress);
    pad(tensor.bytes());
  }
  file.commit();
}

}  // namespace puna
