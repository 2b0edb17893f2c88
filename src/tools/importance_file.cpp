#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "base/mapped_file.h"
#include "formats/gguf.h"
#include "tools/importance.h"

namespace puna {
namespace {

constexpr std::string_view sums_ending = ".in_sum2";
constexpr std::string_view counts_ending = ".counts";
constexpr uint32_t sensitivity_version = 1;

std::vector<double> checked(std::string_view name, const std::vector<float>& values) {
  if (values.empty() || !std::ranges::all_of(values, [](float value) { return std::isfinite(value) && value >= 0; }))
    fail("its entry {} is empty, or holds NaN, infinity or a negative number", quote(name));
  return {values.begin(), values.end()};
}

void read_sensitivities(const Metadata& metadata, Importance& importance) {
  const auto version = metadata.find<int64_t>("puna.sensitivity.version");
  if (!version) return;
  if (*version != sensitivity_version)
    fail("its sensitivities have version {}, but this puna reads version {}", *version, sensitivity_version);
  const std::vector<std::string>* names = metadata.find_strings("puna.sensitivity.names");
  const auto values = metadata.get<std::vector<double>>("puna.sensitivity.values");
  if (names == nullptr || names->size() != values.size() ||
      !std::ranges::all_of(values, [](double value) { return std::isfinite(value) && value >= 0; }))
    fail("its sensitivities are damaged");
  for (size_t index = 0; index < values.size(); ++index) importance.sensitivities[(*names)[index]] = values[index];
}

Importance read_current(const Checkpoint& file) {
  if (file.metadata.get<std::string>("general.type", "") != "imatrix") fail("it is not an importance matrix");
  const auto count = [&](std::string_view key) {
    return static_cast<size_t>(std::clamp<int64_t>(file.metadata.get<int64_t>(key), 1, INT32_MAX));
  };
  Importance importance{.chunks = count("imatrix.chunk_count"), .chunk_tokens = count("imatrix.chunk_size")};
  if (const auto* texts = file.metadata.find_strings("imatrix.datasets")) importance.texts = *texts;
  for (const auto& [name, sums] : file.tensors) {
    if (!name.ends_with(sums_ending)) continue;
    const std::string target = name.substr(0, name.size() - sums_ending.size());
    const auto counts = file.tensors.find(target + std::string(counts_ending));
    if (counts == file.tensors.end() || counts->second.elements() != sums.rows())
      fail("its entry {} lacks a count for each matrix", quote(target));
    importance.entries[target] = {checked(target, sums.to_floats()), checked(target, counts->second.to_floats())};
  }
  read_sensitivities(file.metadata, importance);
  return importance;
}

/// A count of entries, each with a name, a count of chunks, and the sums of each chunk's means. Then perhaps the count
/// of all chunks, and the text's name.
Importance read_old(std::span<const std::byte> rest) {
  const auto take = [&]<typename Items>(Items items, size_t count) {
    if (count > rest.size() / sizeof(items[0])) fail("it is cut off, or not an importance matrix");
    items.resize(count);
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(items));
    std::ranges::copy(std::exchange(rest, rest.subspan(bytes.size())).first(bytes.size()), bytes.begin());
    return items;
  };
  const auto number = [&] { return take(std::vector<uint32_t>(), 1).front(); };
  Importance importance;
  const auto tokens = static_cast<double>(importance.chunk_tokens);
  for (size_t count = number(); count > 0; --count) {
    const std::string name = take(std::string(), number());
    const size_t chunks = std::max(number(), 1U);
    Importance::Entry& entry = importance.entries[name] = {checked(name, take(std::vector<float>(), number())),
                                                           {static_cast<double>(chunks) * tokens}};
    for (double& sum : entry.sums) sum *= tokens;
    importance.chunks = std::max(importance.chunks, chunks);
  }
  if (!rest.empty()) importance.chunks = number();
  if (!rest.empty()) importance.texts = {take(std::string(), number())};
  return importance;
}

}  // namespace

Importance read_importance(const std::filesystem::path& path) {
  const MappedFile file(path);
  const bool is_gguf = file.bytes().size() >= 4 && std::memcmp(file.bytes().data(), "GGUF", 4) == 0;
  const Checkpoint tensors = is_gguf ? open_gguf(path) : Checkpoint();
  try {
    Importance importance = is_gguf ? read_current(tensors) : read_old(file.bytes());
    if (importance.entries.empty()) fail("it has no entries");
    return importance;
  } catch (const Error& error) {
    fail("{}: {}", path.string(), error.what());
  }
}

void write_importance(const Importance& importance, const std::filesystem::path& path) {
  Checkpoint file;
  file.metadata.set("general.type", std::string("imatrix"));
  file.metadata.set("imatrix.datasets", importance.texts);
  file.metadata.set("imatrix.chunk_count", static_cast<uint32_t>(importance.chunks));
  file.metadata.set("imatrix.chunk_size", static_cast<uint32_t>(importance.chunk_tokens));
  for (const auto& [name, entry] : importance.entries) {
    for (const auto& [ending, values] :
         {std::pair(sums_ending, &entry.sums), std::pair(counts_ending, &entry.counts)}) {
      const std::string own = name + std::string(ending);
      const size_t matrices = entry.counts.size();
      file.tensors[own] =
          make_tensor(own, {matrices, values->size() / matrices}, std::vector<float>(values->begin(), values->end()));
    }
  }
  if (!importance.sensitivities.empty()) {
    std::vector<std::string> names;
    std::vector<double> values;
    for (const auto& [name, value] : importance.sensitivities) {
      names.push_back(name);
      values.push_back(value);
    }
    file.metadata.set("puna.sensitivity.version", sensitivity_version);
    file.metadata.set("puna.sensitivity.names", std::move(names));
    file.metadata.set("puna.sensitivity.values", std::move(values));
  }
  write_gguf(file, path);
}

void write_old_importance(const Importance& importance, const std::filesystem::path& path) {
  AtomicFile file(path);
  const auto number = [&](size_t value) {
    file.write(std::as_bytes(std::span<const uint32_t>(std::array{static_cast<uint32_t>(value)})));
  };
  const auto items = [&](const auto& all) {
    number(all.size());
    file.write(std::as_bytes(std::span(all)));
  };
  number(importance.entries.size());
  for (const auto& [name, entry] : importance.entries) {
    const double chunks =
        std::max(std::ceil(std::ranges::max(entry.counts) / static_cast<double>(importance.chunk_tokens)), 1.0);
    std::vector<float> values(entry.sums.size());
    for (size_t index = 0; index < values.size(); ++index) {
      const double count = entry.counts[index * entry.counts.size() / values.size()];
      values[index] = static_cast<float>(chunks * (count > 0 ? entry.sums[index] / count : 1));
    }
    items(name);
    number(static_cast<size_t>(chunks));
    items(values);
  }
  number(importance.chunks);
  items(importance.texts.empty() ? std::string() : importance.texts.back());
  file.commit();
}

}  // namespace puna
