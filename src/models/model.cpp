#include "models/model.h"
#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "models/architecture.h"
#include "models/speech_shape.h"
#include "program/adapt.h"

namespace puna {
namespace {

const Architecture& architecture_of(const Checkpoint& checkpoint) {
  return find_architecture(checkpoint.metadata.get<std::string>("general.architecture"));
}

Settings settings_of(const Checkpoint& checkpoint) {
  return {checkpoint.metadata, fmt::format("{}.", architecture_of(checkpoint).name)};
}

void apply_updates(const Checkpoint& checkpoint, Program& program) {
  std::vector<LowRankUpdate> updates;
  for (const auto& [name, tensor] : checkpoint.tensors) std::ranges::copy(tensor.updates, std::back_inserter(updates));
  if (updates.empty()) return;
  const std::set<Weight> applied =
      add_updates(program, std::ranges::max(updates, {}, &LowRankUpdate::adapter).adapter + 1);
  for (const LowRankUpdate& update : updates) {
    if (!applied.contains(update.down))
      fail("the adapter's tensor {} cannot be applied as the model runs; merge it with `puna convert --lora`",
           update.down->name);
  }
}

}  // namespace

size_t trained_context(const Checkpoint& checkpoint) {
  if (const auto speech = read_speech_shape(checkpoint.metadata)) return speech->source_rows + speech->reply_tokens;
  const size_t length = settings_of(checkpoint).count("context_length");
  return checkpoint.tensors.contains("enc.output_norm.weight") ? 2 * length : length;
}

Pooling trained_pooling(const Checkpoint& checkpoint) {
  const Settings settings = settings_of(checkpoint);
  if (const Pooling named = read_pooling(settings); named != Pooling::none || settings.get("attention.causal", true))
    return named;
  return checkpoint.tensors.contains("cls.output.weight") ? Pooling::rank : Pooling::mean;
}

void drop_heads(Checkpoint& checkpoint) {
  const Settings settings = settings_of(checkpoint);
  const size_t all = settings.count("block_count", {.most = most_blocks});
  const size_t kept = all - settings.count("nextn_predict_layers", {.fallback = 0, .least = 0, .most = all - 1});
  for (size_t block = kept; block < all; ++block)
    std::erase_if(checkpoint.tensors, [start = fmt::format("blk.{}.", block)](const auto& entry) {
      return entry.first.starts_with(start);
    });
  checkpoint.metadata.set(settings.name("block_count"), static_cast<uint32_t>(kept));
  checkpoint.metadata.erase(settings.name("nextn_predict_layers"));
}

uint64_t hash_weights(const Checkpoint& checkpoint, size_t most_bytes) {
  Hash hash;
  for (const auto& [key, value] : checkpoint.metadata.entries()) {
    if (!key.starts_with("tokenizer.") && !key.starts_with("general.")) hash.add(key + describe(value, most_blocks));
  }
  size_t bytes = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) bytes += tensor.bytes();
  const size_t stride = bytes / most_bytes + 1;
  constexpr size_t band_bytes = size_t{1} << 18;
  std::vector<std::byte> scratch;
  const auto add = [&](const Tensor& tensor) {
    const size_t step_rows = stride == 1 ? 1024 : band_bytes / std::max<size_t>(tensor.row_bytes(), 1) + 1;
    for (size_t first = 0; first < tensor.rows(); first += stride * step_rows) {
      const size_t count = std::min(step_rows, tensor.rows() - first);
      hash.add(tensor.read_rows(first, count, scratch));
      tensor.release_rows(first, count);
    }
  };
  for (const auto& [name, tensor] : checkpoint.tensors) {
    add(tensor);
    for (const LowRankUpdate& update : tensor.updates) {
      add(*update.down);
      add(*update.up);
      hash.add(std::as_bytes(std::span(update.up->multipliers)));
    }
  }
  return hash.value();
}

Program record_model(const Checkpoint& checkpoint, size_t context, CacheTypes cache, bool wants_head,
                     size_t image_width) {
  const Architecture& architecture = architecture_of(checkpoint);
  Network network(checkpoint, architecture.name, {context, cache, wants_head, image_width});
  architecture.record(Scope(network));
  Program program = std::move(network).finish();
  apply_updates(checkpoint, program);
  if (image_width > 0 && !program.inputs.contains("image_rows")) fail("a {} model takes no images", architecture.name);
  return program;
}

}  // namespace puna
