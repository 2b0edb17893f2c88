#include <algorithm>
#include <list>

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/strings.h"
#include "formats/gguf.h"
#include "formats/gguf_layout.h"
#include "formats/shard_name.h"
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

/// With its padding.
std::string make_header(const Checkpoint& checkpoint, const Metadata& metadata, std::span<const std::string> names) {
  constexpr uint32_t version = 3;
  std::string header(gguf::magic);
  append(header, version);
  append(header, uint64_t{names.size()});
  append(header, uint64_t{metadata.entries().size()});
  for (const auto& [key, value] : metadata.entries()) append_entry(header, key, value);
  size_t offset = 0;
  for (const std::string& name : names) {
    const Tensor& tensor = checkpoint.tensors.at(name);
    const TensorRecord record{name, tensor.type, tensor.shape, offset};
    append_record(header, record);
    offset += gguf::round_up(stored_bytes(record), gguf::alignment(metadata));
  }
  header.resize(gguf::round_up(header.size(), gguf::alignment(metadata)));
  return header;
}

Metadata shard_metadata(const Checkpoint& checkpoint, size_t index, size_t count) {
  if (count > UINT16_MAX) fail("GGUF allows {} shards, not {}", UINT16_MAX, count);
  Metadata metadata = index == 0 ? checkpoint.metadata : Metadata();
  if (count == 1) return metadata;
  if (checkpoint.metadata.contains("general.alignment"))
    metadata.set("general.alignment", static_cast<uint32_t>(gguf::alignment(checkpoint.metadata)));
  metadata.set("split.no", static_cast<uint16_t>(index));
  metadata.set("split.count", static_cast<uint16_t>(count));
  metadata.set("split.tensors.count", static_cast<int32_t>(checkpoint.tensors.size()));
  return metadata;
}

void write_tensor(AtomicFile& file, const Tensor& tensor, Progress& progress, const std::atomic<bool>* interrupted) {
  constexpr size_t weights_at_a_time = size_t{4} << 20;
  const size_t step = std::max<size_t>(weights_at_a_time / tensor.columns(), 1);
  std::vector<std::byte> scratch;
  for (size_t first = 0; first < tensor.rows(); first += step) {
    if (interrupted != nullptr && *interrupted) fail("interrupted; no file was written");
    const size_t count = std::min(step, tensor.rows() - first);
    file.write(tensor.read_rows(first, count, scratch));
    tensor.release_rows(first, count);
    progress.advance(count * tensor.row_bytes());
  }
}

}  // namespace

Shards plan_shards(const Checkpoint& checkpoint, const ShardLimits& limits) {
  Shards shards(limits.is_first_empty ? 2 : 1);
  size_t bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    const size_t own = gguf_bytes(checkpoint, tensor, *tensor.type);
    if (!shards.back().empty() && (shards.back().size() == limits.tensors || bytes + own > limits.bytes)) {
      shards.emplace_back();
      bytes = 0;
    }
    shards.back().push_back(name);
    bytes += own;
  }
  return shards;
}

std::vector<std::filesystem::path> shard_paths(const std::filesystem::path& path, size_t count) {
  if (count <= 1) return {path};
  ShardName name{.prefix = path.string(), .ending = fmt::format("-of-{:05}.gguf", count)};
  if (const std::optional<ShardName> numbered = parse_shard_name(name.prefix)) {
    name.prefix = numbered->prefix;
  } else if (lower_case(name.prefix).ends_with(".gguf")) {
    name.prefix.erase(name.prefix.rfind('.'));
  }
  std::vector<std::filesystem::path> paths(count);
  for (int64_t number = 1; std::filesystem::path & each : paths) each = name.sibling(number++);
  return paths;
}

size_t gguf_bytes(const Checkpoint& checkpoint, const Tensor& tensor, const TensorType& type) {
  return gguf::round_up(type.bytes(tensor.elements()), gguf::alignment(checkpoint.metadata));
}

size_t gguf_bytes(const Checkpoint& checkpoint) {
  size_t bytes = make_header(checkpoint, checkpoint.metadata, plan_shards(checkpoint, {}).front()).size();
  for (const auto& [name, tensor] : checkpoint.tensors) bytes += gguf_bytes(checkpoint, tensor, *tensor.type);
  return bytes;
}

void write_gguf(const Checkpoint& checkpoint, const std::filesystem::path& path, const Shards& shards,
                const std::atomic<bool>* interrupted) {
  if (shards.empty()) return write_gguf(checkpoint, path, plan_shards(checkpoint, {}), interrupted);
  const std::vector<std::filesystem::path> paths = shard_paths(path, shards.size());
  Progress progress(path.filename().string(), gguf_bytes(checkpoint));
  // The first shard appears last, since it is the one that is opened.
  std::list<AtomicFile> files;
  for (size_t index = 0; index < shards.size(); ++index) {
    AtomicFile& file = files.emplace_front(paths[index]);
    file.write(make_header(checkpoint, shard_metadata(checkpoint, index, shards.size()), shards[index]));
    for (const std::string& name : shards[index]) {
      const Tensor& tensor = checkpoint.tensors.at(name);
      write_tensor(file, tensor, progress, interrupted);
      file.write(std::string(gguf_bytes(checkpoint, tensor, *tensor.type) - tensor.bytes(), '\0'));
    }
    file.close();
  }
  for (AtomicFile& file : files) file.commit();
}

}  // namespace puna
