#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "formats/gguf.h"
#include "formats/gguf_layout.h"
#include "formats/shard_name.h"
#include "formats/stored_tensors.h"

namespace puna {
namespace {

constexpr size_t most_keys = size_t{1} << 16;
constexpr size_t most_array_items = size_t{1} << 24;

class HeaderReader {
 public:
  explicit HeaderReader(std::span<const std::byte> file) : file_(file) {}

  FileHeader read_header() {
    read_signature();
    const size_t tensor_count = read_count("tensors", most_tensors_per_file);
    const size_t key_count = read_count("keys", most_keys);
    FileHeader header;
    for (size_t index = 0; index < key_count; ++index) read_entry(index, header.metadata);
    const size_t alignment = gguf::alignment(header.metadata);
    for (size_t index = 0; index < tensor_count; ++index) header.tensors.push_back(read_record(index, alignment));
    header.data_start = gguf::round_up(position_, alignment);
    return header;
  }

 private:
  std::string_view take(uint64_t size) {
    if (size > file_.size() - position_) {
      fail("{} needs {} bytes at offset {}, but the file ends at {}; it is cut off or corrupt", subject_, size,
           position_, file_.size());
    }
    if (position_ + size > largest_header) {
      fail("{} takes the header past its limit of {}", subject_, format_bytes(largest_header));
    }
    return {reinterpret_cast<const char*>(file_.data()) + std::exchange(position_, position_ + size), size};
  }

  template <typename T>
  T read() {
    if constexpr (std::is_same_v<T, std::string>) {
      return std::string(take(read<uint64_t>()));
    } else if constexpr (std::is_same_v<T, bool>) {
      return read<uint8_t>() != 0;
    } else {
      T value{};
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
      return value;
    }
  }

  size_t read_count(std::string_view things, size_t limit) {
    const auto count = read<uint64_t>();
    if (count > limit) fail("{} claims {} {}, but the limit is {}", subject_, count, things, limit);
    return count;
  }

  template <typename T>
  std::vector<T> read_array() {
    const size_t count = read_count("items", most_array_items);
    // Nothing is reserved on the file's word: memory grows only with the bytes that are really there.
    std::vector<T> items;
    while (items.size() < count) items.push_back(read<T>());
    items.shrink_to_fit();
    return items;
  }

  template <size_t index = 0>
  MetadataValue read_value(uint32_t id, bool is_array) {
    if constexpr (index == gguf::scalar_count) {
      if (id == gguf::array_id) fail("{} is an array of arrays, which is not supported", subject_);
      fail("{} should have a value type from 0 to {}, but has {}", subject_, gguf::scalar_count, id);
    } else {
      using Scalar = std::variant_alternative_t<index, MetadataValue>;
      if (id != gguf::scalar_id(index)) return read_value<index + 1>(id, is_array);
      if (is_array) return read_array<Scalar>();
      return read<Scalar>();
    }
  }

  void read_signature() {
    if (file_.size() < gguf::magic.size() || take(gguf::magic.size()) != gguf::magic) {
      fail("expected a GGUF file, but it is {}", describe_contents(file_));
    }
    const auto version = read<uint32_t>();
    if (version != 0 && version % (1U << 24) == 0) fail("expected a little-endian GGUF file, but it is big-endian");
    if (version != 2 && version != 3) fail("expected GGUF version 2 or 3, but found version {}", version);
  }

  void read_entry(size_t index, Metadata& metadata) {
    subject_ = fmt::format("key number {}", index + 1);
    auto key = read<std::string>();
    if (key.empty()) fail("{} has an empty name", subject_);
    if (metadata.contains(key)) fail("there are two keys named {}", quote(key));
    subject_ = "key " + quote(key);
    const auto id = read<uint32_t>();
    const bool is_array = id == gguf::array_id;
    metadata.set(std::move(key), read_value(is_array ? read<uint32_t>() : id, is_array));
  }

  TensorRecord read_record(size_t index, size_t alignment) {
    subject_ = fmt::format("tensor number {}", index + 1);
    TensorRecord record{.name = read<std::string>()};
    subject_ = "tensor " + quote(record.name);
    const auto rank = read<uint32_t>();
    if (rank > gguf::most_dimensions) {
      fail("{} has {} dimensions, but GGUF allows {}", subject_, rank, gguf::most_dimensions);
    }
    while (record.shape.size() < rank) record.shape.insert(record.shape.begin(), read<uint64_t>());
    const auto type_id = read<uint32_t>();
    record.type = find_tensor_type(type_id);
    if (record.type == nullptr) fail("{} has the type id {}, which is retired or unknown", subject_, type_id);
    record.offset = read<uint64_t>();
    if (record.offset % alignment != 0) {
      fail("{} should start at a multiple of {}, but its offset is {}", subject_, alignment, record.offset);
    }
    return record;
  }

  std::span<const std::byte> file_;
  size_t position_ = 0;
  std::string subject_ = "the header";  // what is being read, for messages
};

/// One file, with its `split.*` keys taken out of the metadata.
struct Shard {
  Checkpoint checkpoint;
  int64_t number = 1;
  int64_t count = 1;
  std::optional<int64_t> tensors_in_all;
};

Shard open_shard(const std::filesystem::path& path) {
  Shard shard;
  shard.checkpoint = open_stored_tensors(path, [&](std::span<const std::byte> file) {
    constexpr int64_t most_shards = 99999;
    FileHeader header = HeaderReader(file).read_header();
    // A file that was merged from shards has a count of 0.
    shard.count = std::max<int64_t>(header.metadata.get<int64_t>("split.count", 1), 1);
    if (shard.count > most_shards) fail("split.count is {}, but the limit is {}", shard.count, most_shards);
    const auto index = header.metadata.get<int64_t>("split.no", 0);
    if (index < 0 || index >= shard.count) fail("split.no should be 0 to {}, but is {}", shard.count - 1, index);
    shard.number = index + 1;
    shard.tensors_in_all = header.metadata.find<int64_t>("split.tensors.count");
    for (const std::string_view key : {"split.no", "split.count", "split.tensors.count"}) header.metadata.erase(key);
    return header;
  });
  return shard;
}

void add_shard(Shard& first, const std::string& path, int64_t number) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) fail("shard {} of {} is missing: {}", number, first.count, path);
  Shard shard = open_shard(path);
  if (shard.number != number || shard.count != first.count) {
    fail("{} should be shard {} of {}, but is shard {} of {}", path, number, first.count, shard.number, shard.count);
  }
  if (shard.tensors_in_all && first.tensors_in_all && shard.tensors_in_all != first.tensors_in_all) {
    fail("{} belongs to a model of {} tensors, but the first shard to one of {}", path, *shard.tensors_in_all,
         *first.tensors_in_all);
  }
  first.checkpoint.tensors.merge(shard.checkpoint.tensors);
  if (!shard.checkpoint.tensors.empty()) {
    fail("{}: tensor {} is also in an earlier shard", path, quote(shard.checkpoint.tensors.begin()->first));
  }
}

}  // namespace

Checkpoint open_gguf(const std::filesystem::path& path) {
  Shard first = open_shard(path);
  if (first.count == 1) return std::move(first.checkpoint);

  const std::optional<ShardName> name = parse_shard_name(path.string());
  if (first.number != 1) {
    fail("{} is shard {} of {}; name the first shard{}", path.string(), first.number, first.count,
         name && name->number != 1 ? ", " + name->sibling(1) : "");
  }
  if (!name || name->number != 1 || name->count != first.count) {
    fail("{0} is the first of {1} shards, so its name should end in -00001-of-{1:05}.gguf", path.string(), first.count);
  }
  for (int64_t number = 2; number <= first.count; ++number) add_shard(first, name->sibling(number), number);
  if (first.tensors_in_all && std::cmp_not_equal(*first.tensors_in_all, first.checkpoint.tensors.size())) {
    fail("{}: split.tensors.count is {}, but the shards hold {} tensors", path.string(), *first.tensors_in_all,
         first.checkpoint.tensors.size());
  }
  return std::move(first.checkpoint);
}

Shards list_shards(const std::filesystem::path& path) {
  Shards shards(static_cast<size_t>(open_shard(path).count));
  for (int64_t number = 1; std::vector<std::string> & names : shards) {
    const Shard shard =
        open_shard(shards.size() == 1 ? path.string() : parse_shard_name(path.string()).value().sibling(number++));
    for (const auto& [name, tensor] : shard.checkpoint.tensors) names.push_back(name);
  }
  return shards;
}

}  // namespace puna
