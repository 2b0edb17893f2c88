#include "models/adapter.h"
#include <algorithm>

#include <cmath>
#include <utility>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/transforms.h"

namespace puna {
namespace {

constexpr std::string_view down_ending = ".lora_a";
constexpr std::string_view up_ending = ".lora_b";
const std::string table_name = "token_embd.weight";
const std::string head_name = "output.weight";

struct Change {
  std::string name;  // of the model's tensor
  const Tensor& down;
  const Tensor& up;
  float scale;

  bool is_lookup() const { return name == table_name; }
  /// A tied head is the table.
  const std::string& target(const Checkpoint& model) const {
    return name == head_name && !model.tensors.contains(name) ? table_name : name;
  }
};

std::vector<Change> list_changes(const Checkpoint& adapter) {
  const double alpha = adapter.metadata.get("adapter.lora.alpha", 0.0);
  std::vector<Change> changes;
  for (const auto& [name, tensor] : adapter.tensors) {
    const bool is_down = name.ends_with(down_ending);
    if (!is_down && !name.ends_with(up_ending)) fail("tensor {} is no half of a LoRA pair", quote(name));
    std::string target = name.substr(0, name.size() - down_ending.size());
    const auto other = adapter.tensors.find(target + std::string(is_down ? up_ending : down_ending));
    if (other == adapter.tensors.end()) fail("tensor {} lacks its other half", quote(name));
    const auto rank = static_cast<double>(other->second.columns());
    if (is_down)
      changes.push_back({std::move(target), tensor, other->second, static_cast<float>(alpha == 0 ? 1 : alpha / rank)});
  }
  return changes;
}

void check_change(const Change& change, const Checkpoint& model) {
  const auto target = model.tensors.find(change.target(model));
  if (target == model.tensors.end() || target->second.shape.size() < 2)
    fail("it changes tensor {}, which is no matrix of this model", quote(change.name));
  Shape down = target->second.shape;
  Shape up = down;
  up.back() = down[down.size() - 2] = change.up.columns();
  if (change.is_lookup()) down = std::exchange(up, {down.back(), up.back()});
  for (const auto& [half, shape] : {std::pair(&change.down, down), std::pair(&change.up, up)}) {
    if (half->shape != shape) {
      fail("tensor {} should have the shape {}, but has {}; it is for another model", half->name, format_shape(shape),
           format_shape(half->shape));
    }
    if (!std::isfinite(change.scale) ||
        !std::ranges::all_of(half->to_floats(), [](float value) { return std::isfinite(value); }))
      fail("tensor {} or its scale holds NaN or infinity", half->name);
  }
}

void check_adapter(const Checkpoint& adapter, const Checkpoint& model) {
  const auto text = [](const Checkpoint& file, std::string_view key) {
    return file.metadata.get<std::string>(key, "");
  };
  if (text(adapter, "adapter.type") != "lora") fail("it is not a LoRA adapter");
  if (adapter.metadata.contains("adapter.alora.invocation_tokens")) fail("activated LoRA is not supported");
  if (const std::string own = text(adapter, "general.architecture"); own != text(model, "general.architecture"))
    fail("it is for the architecture {}, but the model is {}", quote(own), quote(text(model, "general.architecture")));
  if (adapter.tensors.empty()) fail("it has no tensors");
  for (const Change& change : list_changes(adapter)) check_change(change, model);
}

Tensor merged(const Tensor& source, const Change& change, float scale) {
  const size_t matrix_rows = source.shape[source.shape.size() - 2];
  const size_t rank = change.up.columns();
  const Tensor by_rank = change.is_lookup() ? transpose(cast(change.up, types::f32)) : change.down;
  return change_rows(source, [=, shares = (change.is_lookup() ? change.down : change.up).to_floats(),
                              lines = by_rank.to_floats()](size_t row, std::span<float> values) {
    const float* line = &lines[row / matrix_rows * rank * values.size()];
    for (size_t index = 0; index < rank; ++index) {
      const float share = scale * shares[row * rank + index];
      for (float& value : values) value += share * *line++;
    }
  });
}

}  // namespace

Checkpoint open_adapter(const std::filesystem::path& path, const Checkpoint& model) {
  // Users often name the weights in place of their folder.
  const std::filesystem::path folder = path.extension() == ".safetensors" ? absolute(path).parent_path() : path;
  std::error_code ignored;
  const bool is_folder = is_directory(folder, ignored);
  Checkpoint adapter = is_folder ? Checkpoint() : open_gguf(path);
  try {
    if (is_folder) adapter = import_peft(folder, model);
    check_adapter(adapter, model);
  } catch (const Error& error) {
    fail("the adapter {}: {}", path.string(), error.what());
  }
  return adapter;
}

void attach_adapter(Checkpoint& model, const Checkpoint& adapter, size_t number) {
  for (const Change& change : list_changes(adapter)) {
    Tensor up = change.up;
    up.multipliers = {change.scale};
    model.tensors.at(change.target(model))
        .updates.push_back({number, change.is_lookup(), std::make_shared<const Tensor>(change.down),
                            std::make_shared<const Tensor>(std::move(up))});
  }
}

void merge_adapter(Checkpoint& model, const Checkpoint& adapter, float scale) {
  const std::vector<Change> changes = list_changes(adapter);
  if (std::ranges::any_of(changes, [&](const Change& change) { return change.target(model) == table_name; }))
    model.tensors.try_emplace(head_name, model.tensors.at(table_name)).first->second.name = head_name;
  for (const Change& change : changes) {
    if (model.tensors.contains(change.name.substr(0, change.name.rfind('.')) + ".scale"))
      fail("tensor {} has a scale of its own, so an adapter cannot be merged into it", change.name);
    Tensor& tensor = model.tensors.at(change.name);
    tensor = merged(tensor, change, scale * change.scale);
  }
}

}  // namespace puna
