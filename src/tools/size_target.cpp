#include "tools/size_target.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/gguf.h"
#include "quant/encode.h"

namespace puna {
namespace {

/// The types that a tensor could have.
struct Menu {
  const Tensor* tensor;
  std::vector<const TensorType*> types;  // the smallest first
  std::vector<size_t> bytes;
  std::vector<double> divergences;
  size_t chosen = 0;
};

struct Menus {
  std::vector<Menu> open;
  size_t least_bytes = 0;  // of the file
};

std::vector<const TensorType*> types_for(const Tensor& tensor, const SizeTarget& target) {
  std::vector<const TensorType*> all = target.types;
  if (all.empty()) {
    // Floats are for a tensor that needs them, and the source's own 16 bits lose nothing.
    all = {tensor.type == &types::bf16 ? &types::bf16 : &types::f16};
    // Where its blocks fit, another type of its size always does better.
    std::ranges::copy_if(tensor_types(), std::back_inserter(all),
                         [](const TensorType* type) { return type->pack != nullptr && type != &types::mxfp4; });
  }
  std::vector<const TensorType*> fitting;
  for (const TensorType* type : all) {
    const TensorType* own = fitting_type(*type, tensor.columns());
    if (std::ranges::count(fitting, own) == 0) fitting.push_back(own);
  }
  std::ranges::sort(fitting, {},
                    [](const TensorType* type) { return std::pair(type->bytes(super_block_size), type->id); });
  return fitting;
}

Menus list_menus(const Checkpoint& checkpoint, const TypeChoices& choices, const SizeTarget& target) {
  Menus menus{.least_bytes = gguf_bytes(checkpoint)};
  for (const auto& [name, type] : choices) {
    const Tensor& tensor = checkpoint.tensors.at(name);
    if (type == nullptr) {
      Menu& menu = menus.open.emplace_back(Menu{&tensor, types_for(tensor, target)});
      for (const TensorType* each : menu.types) menu.bytes.push_back(gguf_bytes(checkpoint, tensor, *each));
    }
    menus.least_bytes += type == nullptr ? menus.open.back().bytes.front() : gguf_bytes(checkpoint, tensor, *type);
    menus.least_bytes -= gguf_bytes(checkpoint, tensor, *tensor.type);
  }
  return menus;
}

/// For a tensor that the text did not reach, such as one of a head for drafts.
double median_sensitivity_by_weight(const Checkpoint& checkpoint, const Importance& importance) {
  std::vector<double> all;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (importance.sensitivities.contains(name))
      all.push_back(importance.sensitivities.at(name) / static_cast<double>(tensor.elements()));
  }
  if (all.empty()) fail("the importance matrix is for another model: it has no sensitivity of this one's tensors");
  std::ranges::sort(all);
  return all[all.size() / 2];
}

/// The knapsack problem, by dynamic programming over room that is counted in coarse units.
void choose_coarsely(std::vector<Menu>& menus, size_t room) {
  constexpr size_t most_units = 65536;
  const size_t unit = std::max<size_t>(divide_up(room, most_units), 1);
  const auto units = [&](const Menu& menu, size_t index) {
    return divide_up(menu.bytes[index] - menu.bytes.front(), unit);
  };
  std::vector<double> least(room / unit + 1);  // divergence, within each amount of room
  std::vector<std::vector<uint8_t>> picks;
  for (const Menu& menu : menus) {
    std::vector<double> next(least.size(), std::numeric_limits<double>::infinity());
    std::vector<uint8_t>& pick = picks.emplace_back(least.size());
    for (size_t index = 0; index < menu.types.size(); ++index) {
      for (size_t cost = units(menu, index), used = cost; used < least.size(); ++used) {
        if (const double total = least[used - cost] + menu.divergences[index]; total < next[used]) {
          next[used] = total;
          pick[used] = static_cast<uint8_t>(index);
        }
      }
    }
    least = std::move(next);
  }
  for (size_t left = least.size() - 1, number = menus.size(); number-- > 0;)
    left -= units(menus[number], menus[number].chosen = picks[number][left]);
}

/// Spends what the rounding to units has left.
void top_up(std::vector<Menu>& menus, size_t room) {
  for (const Menu& menu : menus) room -= menu.bytes[menu.chosen] - menu.bytes.front();
  while (true) {
    std::tuple<double, Menu*, size_t> best{};
    for (Menu& menu : menus) {
      for (size_t index = menu.chosen + 1;
           index < menu.types.size() && menu.bytes[index] - menu.bytes[menu.chosen] <= room; ++index) {
        const double gain = menu.divergences[menu.chosen] - menu.divergences[index];
        if (gain > std::get<double>(best)) best = {gain, &menu, index};
      }
    }
    const auto [gain, menu, index] = best;
    if (menu == nullptr) return;
    room -= menu->bytes[index] - menu->bytes[menu->chosen];
    menu->chosen = index;
  }
}

}  // namespace

void require_reachable(const Checkpoint& checkpoint, const TypeChoices& choices, const SizeTarget& target) {
  const size_t least = list_menus(checkpoint, choices, target).least_bytes;
  if (least > target.bytes)
    fail("the smallest file of this model has {} bytes ({}), so it cannot have {}", least, format_bytes(least),
         target.bytes);
}

void fill_size(const Checkpoint& checkpoint, TypeChoices& choices, const SizeTarget& target,
               const Importance& importance, Quantizer& quantizer) {
  require_reachable(checkpoint, choices, target);
  Menus menus = list_menus(checkpoint, choices, target);
  const double usual = median_sensitivity_by_weight(checkpoint, importance);
  quantizer.share(menus.open.size(), [&](size_t index) {
    Menu& menu = menus.open[index];
    const auto measured = importance.sensitivities.find(menu.tensor->name);
    menu.divergences = rounding_errors(*menu.tensor, menu.types, importance);
    for (double& each : menu.divergences)
      each *= measured != importance.sensitivities.end() ? measured->second
                                                         : usual * static_cast<double>(menu.tensor->elements());
  });
  choose_coarsely(menus.open, target.bytes - menus.least_bytes);
  top_up(menus.open, target.bytes - menus.least_bytes);
  double divergence = 0;
  for (const Menu& menu : menus.open) {
    choices[menu.tensor->name] = menu.types[menu.chosen];
    divergence += menu.divergences[menu.chosen];
  }
  log::info("the types that were chosen should give a divergence near {:.2g}, on text like the calibration's",
            divergence);
}

}  // namespace puna
