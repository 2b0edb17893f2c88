#include "tools/prune.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "layers/settings.h"
#include "models/import.h"
#include "models/model.h"
#include "tools/type_choice.h"

namespace puna {
namespace {

template <typename Map>
void renumber(Map& named, const std::set<size_t>& blocks) {
  for (auto& [name, value] : std::exchange(named, {})) {
    const std::optional<BlockName> parts = parse_block_name(name);
    if (parts && blocks.contains(parts->block)) continue;
    const auto gone = parts ? static_cast<size_t>(std::distance(blocks.begin(), blocks.lower_bound(parts->block))) : 0;
    named[parts ? with_number(parts->pattern, parts->block - gone) : name] = std::move(value);
  }
}

/// How each block attends, which settings or the architecture may decide by its number.
std::vector<std::string> list_kinds(const Checkpoint& checkpoint, size_t count) {
  std::vector<std::string> kinds(count);
  size_t block = 0;
  const Program program = record_model(checkpoint, trained_context(checkpoint), {}, true);
  if (program.has_encoder()) fail("a model with both an encoder and a decoder cannot be pruned");
  for (const Op& op : program.ops) {
    for (const Weight& weight : multiplied_weights(op))
      block = parse_block_name(weight->name).value_or(BlockName{block}).block;
    if (const auto* store = std::get_if<StoreKeys>(&op); store != nullptr && store->angles)
      kinds.at(block) += "rotates;";
    if (const auto* attention = std::get_if<Attention>(&op))
      kinds.at(block) += fmt::format("{};", attention->stream.shape.window);
  }
  return kinds;
}

template <typename Item>
void erase_blocks(std::vector<Item>& items, const std::set<size_t>& blocks) {
  for (auto block = blocks.rbegin(); block != blocks.rend(); ++block)
    items.erase(items.begin() + static_cast<ptrdiff_t>(*block));
}

void prune_settings(Metadata& metadata, const Settings& settings, const std::set<size_t>& blocks, size_t count) {
  for (const auto& [key, value] : metadata.entries()) {
    if (!key.starts_with(settings.name("")) || key.ends_with("dimension_sections")) continue;
    MetadataValue shorter = value;
    std::visit(
        [&](auto& items) {
          if constexpr (requires { erase_blocks(items, blocks); }) {
            if (items.size() == count) erase_blocks(items, blocks);
          }
        },
        shorter);
    metadata.set(key, std::move(shorter));
  }
  for (const std::string_view key : {"block_count", "leading_dense_block_count"}) {
    const size_t first = settings.count(key, {.fallback = 0, .least = 0});
    if (first > 0)
      metadata.set(settings.name(key),
                   static_cast<uint32_t>(first - std::distance(blocks.begin(), blocks.lower_bound(first))));
  }
}

}  // namespace

void prune_blocks(const std::set<size_t>& blocks, Checkpoint& checkpoint, Importance& importance) {
  if (blocks.empty()) return;
  const Settings settings(checkpoint.metadata, checkpoint.metadata.get<std::string>("general.architecture") + '.');
  const size_t count = settings.count("block_count");
  if (*blocks.rbegin() >= count || blocks.size() == count)
    fail("the model has the blocks 0 to {}; name some of those to prune, and not all", count - 1);
  std::vector<std::string> kinds = list_kinds(checkpoint, count);
  erase_blocks(kinds, blocks);
  prune_settings(checkpoint.metadata, settings, blocks, count);
  renumber(checkpoint.tensors, blocks);
  renumber(importance.entries, blocks);
  renumber(importance.sensitivities, blocks);
  for (auto& [name, tensor] : checkpoint.tensors) tensor.name = name;
  try {
    // Other engines go by this setting, and puna by the tensors.
    const size_t period = settings.count("full_attention_interval", {.fallback = 1});
    const bool keeps_period = std::ranges::all_of(blocks, [&](size_t block) {
      const size_t gone = static_cast<size_t>(std::distance(blocks.begin(), blocks.upper_bound(block)));
      return block + 1 == count || blocks.contains(block + 1) || gone % period == 0;
    });
    if (!keeps_period || list_kinds(checkpoint, kinds.size()) != kinds)
      fail("its blocks follow a pattern, which would shift; prune whole periods of it, or the last blocks");
  } catch (const Error& error) {
    fail("the model cannot do without those blocks: {}", error.what());
  }
}

}  // namespace puna
