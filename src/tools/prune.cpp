#include "tools/prune.h"

#include <utility>

#include "base/error.h"
#include "layers/settings.h"
#include "models/import.h"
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

}  // namespace

void prune_blocks(const std::set<size_t>& blocks, Checkpoint& checkpoint, Importance& importance) {
  if (blocks.empty()) return;
  const Settings settings(checkpoint.metadata, checkpoint.metadata.get<std::string>("general.architecture") + '.');
  const size_t count = settings.count("block_count");
  if (*blocks.rbegin() >= count || blocks.size() == count)
    fail("the model has the blocks 0 to {}; name some of those to prune, and not all", count - 1);
  for (const auto& [key, value] : checkpoint.metadata.entries()) {
    if (!key.starts_with(settings.name("")) || key.ends_with("dimension_sections")) continue;
    MetadataValue shorter = value;
    std::visit(
        [&]<typename Stored>(Stored& items) {
          if constexpr (requires { items.erase(items.begin()); } && !std::is_same_v<Stored, std::string>) {
            if (items.size() != count) return;
            for (auto block = blocks.rbegin(); block != blocks.rend(); ++block)
              items.erase(items.begin() + static_cast<ptrdiff_t>(*block));
          }
        },
        shorter);
    checkpoint.metadata.set(key, std::move(shorter));
  }
  checkpoint.metadata.set(settings.name("block_count"), static_cast<uint32_t>(count - blocks.size()));
  renumber(checkpoint.tensors, blocks);
  renumber(importance.entries, blocks);
  renumber(importance.sensitivities, blocks);
  for (auto& [name, tensor] : checkpoint.tensors) tensor.name = name;
}

}  // namespace puna
