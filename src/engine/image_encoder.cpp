#include "engine/image_encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/pages.h"
#include "engine/memory_plan.h"

namespace puna {
namespace {

struct Neighbour {
  int32_t entry;
  float share;
};

/// The table's entry before or after a patch, along a side whose two ends are the table's.
Neighbour find_neighbour(int32_t patch, size_t patches, int32_t entries, int32_t after) {
  const float place = static_cast<float>(patch * (entries - 1)) / static_cast<float>(std::max<size_t>(patches - 1, 1));
  const int32_t entry = static_cast<int32_t>(place) + after;
  return {std::min(entry, entries - 1), 1 - std::abs(place - static_cast<float>(entry))};
}

}  // namespace

DecoderLimits ImageEncoder::limits_for(size_t most_patches, const PatchRules& rules) {
  return {.context = most_patches,
          .batch_tokens = most_patches,
          .output_rows = most_patches / (rules.merged_side * rules.merged_side)};
}

ImageEncoder::ImageEncoder(Program program, std::span<Device* const> devices, size_t most_patches,
                           const PatchRules& rules)
    : rules_(rules),
      blocks_(divide_up(most_patches, page_tokens)),
      executor_(plan_within_memory(std::move(program), devices, limits_for(most_patches, rules)), {&blocks_, 1}) {
  std::vector<int32_t> table(blocks_);
  std::iota(table.begin(), table.end(), 0);
  write("blocks.0", table);
}

size_t ImageEncoder::untouched_bytes() const {
  const size_t host = plan().devices.size() - 1;
  if (plan().ops_on(host).empty()) return 0;
  return plan().arena.bytes + plan().footprint(host).scratch + blocks_ * plan().block_bytes(host, 0);
}

template <typename Element>
void ImageEncoder::write(std::string_view name, const std::vector<Element>& values) {
  const auto& inputs = executor_.program().inputs;
  if (const auto input = inputs.find(name); input != inputs.end())
    executor_.write(input->second, std::as_bytes(std::span(values)));
}

void ImageEncoder::write_places(const Patches& patches) {
  std::vector<Place> in_windows;
  std::vector<Place> in_image;
  for (int32_t index = 0; const int32_t end : patches.window_ends) {
    for (const int32_t begin = index; index < end; ++index) {
      in_windows.push_back({0, index, begin, end});
      in_image.push_back({0, index, 0, patches.window_ends.back()});
    }
  }
  write("window_places", in_windows);
  write("places", in_image);
}

void ImageEncoder::write_corners(const Patches& patches) {
  const Program& program = executor_.program();
  const auto first = program.inputs.find("corners.0");
  if (first == program.inputs.end()) return;
  const auto side = static_cast<int32_t>(std::sqrt(program.id_counts.at(first->second.id)));
  for (int32_t corner = 0; corner < 4; ++corner) {
    std::vector<int32_t> entries;
    std::vector<float> shares;
    for (size_t patch = 0; patch < patches.rows.size(); ++patch) {
      const Neighbour row = find_neighbour(patches.rows[patch], patches.grid.height, side, corner / 2);
      const Neighbour column = find_neighbour(patches.columns[patch], patches.grid.width, side, corner % 2);
      entries.push_back(row.entry * side + column.entry);
      shares.push_back(row.share * column.share);
    }
    write(fmt::format("corners.{}", corner), entries);
    write(fmt::format("corner_shares.{}", corner), shares);
  }
}

std::vector<float> ImageEncoder::encode(const Image& image) {
  const Patches patches = cut_patches(image, rules_);
  if (const size_t most = plan().capacity.tokens; patches.rows.empty() || patches.rows.size() > most)
    fail("an image should have 1 to {} patches, but has {}", most, patches.rows.size());
  write("patches", patches.values);
  write("patch_rows", patches.rows);
  write("patch_columns", patches.columns);
  write_places(patches);
  write_corners(patches);
  std::vector<int32_t> members = patches.token_starts;
  for (size_t member = 0; member < rules_.merged_side * rules_.merged_side; ++member) {
    write(fmt::format("members.{}", member), members);
    for (int32_t& patch : members) ++patch;
  }
  executor_.run({.tokens = patches.rows.size(), .outputs = members.size(), .sequences = 1});
  const std::span<const float> rows = executor_.read(executor_.program().outputs.at("image_rows"));
  return {rows.begin(), rows.end()};
}

}  // namespace puna
