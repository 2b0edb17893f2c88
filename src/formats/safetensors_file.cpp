#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include <simdjson.h>

#include "base/error.h"
#include "base/units.h"
#include "formats/safetensors.h"
#include "formats/stored_tensors.h"

namespace puna {
namespace {

using simdjson::dom::element;

constexpr size_t most_dimensions = 16;
constexpr uint32_t no_id = std::numeric_limits<uint32_t>::max();

constexpr auto types_that_gguf_lacks = std::to_array<TensorType>({
    {no_id, "BOOL", 1, 1},
    {no_id, "U8", 1, 1},
    {no_id, "U16", 1, 2},
    {no_id, "U32", 1, 4},
    {no_id, "U64", 1, 8},
    {no_id, "C64", 1, 8},
    {no_id, "F4", 2, 1},
    {no_id, "F6_E2M3", 4, 3},
    {no_id, "F6_E3M2", 4, 3},
    {no_id, "F8_E4M3", 1, 1},
    {no_id, "F8_E5M2", 1, 1},
    {no_id, "F8_E8M0", 1, 1},
    {no_id, "F8_E4M3FNUZ", 1, 1},
    {no_id, "F8_E5M2FNUZ", 1, 1},
});

const TensorType& read_type(std::string_view tensor, element entry) {
  std::string_view name;
  if (entry["dtype"].get(name) != simdjson::SUCCESS) fail("tensor {} should have a string as its dtype", quote(tensor));
  for (const TensorType& type : types_that_gguf_lacks) {
    if (type.name == name) return type;
  }
  const TensorType* type = find_tensor_type(name);
  if (type == nullptr || type->block_size != 1) fail("tensor {} has the unknown dtype {}", quote(tensor), quote(name));
  return *type;
}

std::vector<size_t> read_sizes(std::string_view tensor, element entry, std::string_view field) {
  simdjson::dom::array items;
  if (entry[field].get(items) != simdjson::SUCCESS || items.size() > most_dimensions) {
    fail("tensor {} should have an array of at most {} numbers as its {}", quote(tensor), most_dimensions, field);
  }
  std::vector<size_t> sizes;
  for (const element item : items) {
    uint64_t size = 0;
    if (item.get(size) != simdjson::SUCCESS) {
      fail("tensor {} should have whole numbers from 0 in its {}, but has {}", quote(tensor), field,
           quote(simdjson::minify(item)));
    }
    sizes.push_back(size);
  }
  return sizes;
}

/// Nothing for a tensor without elements: the format allows them, and PyTorch modules use them as placeholders.
std::optional<TensorRecord> read_record(std::string_view name, element entry) {
  const std::vector<size_t> range = read_sizes(name, entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    fail("tensor {} should have a start and an end as its data_offsets, but has {}", quote(name), format_shape(range));
  }
  TensorRecord record{std::string(name), &read_type(name, entry), read_sizes(name, entry, "shape"), range[0]};
  const size_t size = range[1] - range[0];
  if (size == 0 && std::ranges::count(record.shape, 0) > 0) return std::nullopt;
  if (size != stored_bytes(record)) {
    fail("tensor {} is {} {} and should take {} bytes, but its data_offsets give {}", quote(name), record.type->name,
         format_shape(record.shape), stored_bytes(record), size);
  }
  return record;
}

std::string_view header_text(std::span<const std::byte> file) {
  uint64_t size = 0;
  if (file.size() <= sizeof size || file[sizeof size] != std::byte{'{'}) {
    fail("expected a safetensors file, but it is {}", describe_contents(file));
  }
  std::memcpy(&size, file.data(), sizeof size);
  if (size > file.size() - sizeof size) {
    fail("the header claims {} bytes, but the file ends at {}; it is cut off or corrupt", size, file.size());
  }
  if (size > largest_header) fail("the header has {} bytes, but the limit is {}", size, format_bytes(largest_header));
  return {reinterpret_cast<const char*>(file.data()) + sizeof size, size};
}

FileHeader read_header(std::span<const std::byte> file) {
  const std::string_view text = header_text(file);
  simdjson::dom::parser parser;
  simdjson::dom::object entries;
  if (const simdjson::error_code error = parser.parse(text.data(), text.size()).get(entries)) {
    fail("the header should be a JSON object, but is not: {}", simdjson::error_message(error));
  }
  if (entries.size() > most_tensors_per_file) fail("the header has more than {} tensors", most_tensors_per_file);
  FileHeader header{.data_start = sizeof(uint64_t) + text.size()};
  for (const auto [name, entry] : entries) {
    if (name == "__metadata__") continue;
    if (std::optional<TensorRecord> record = read_record(name, entry)) header.tensors.push_back(std::move(*record));
  }
  return header;
}

}  // namespace

Checkpoint open_safetensors_file(const std::filesystem::path& path) { return open_stored_tensors(path, read_header); }

}  // namespace puna
