#include "runtime/model_card.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "models/projector.h"
#include "speech/model.h"
#include "text/tokenizer.h"

namespace puna {
namespace {

bool has_usable_projector(const std::filesystem::path& path) {
  try {
    const std::optional<Checkpoint> projector = path.empty() ? std::nullopt : open_projector(path);
    if (projector) read_projector_shape(*projector);
    return projector.has_value();
  } catch (const Error&) {
    return false;
  }
}

ModelCard::Work work_of(const Checkpoint& checkpoint) {
  using enum ModelCard::Work;
  if (read_speech_shape(checkpoint.metadata)) return speech;
  const Pooling pooling = trained_pooling(checkpoint);
  return pooling == Pooling::none ? text : pooling == Pooling::rank ? ranking : embedding;
}

}  // namespace

ModelCard read_card(const std::filesystem::path& model, const std::filesystem::path& projector) {
  const Checkpoint checkpoint = open_checkpoint(model);
  record_model(checkpoint, 1);
  ModelCard card{.work = work_of(checkpoint),
                 .architecture = checkpoint.metadata.get<std::string>("general.architecture"),
                 .trained_context = trained_context(checkpoint),
                 .chat_template = checkpoint.metadata.get<std::string>("tokenizer.chat_template", "")};
  card.sees = card.work == ModelCard::Work::text && has_usable_projector(projector);
  const SpecialTokens special = Tokenizer(checkpoint.metadata).special();
  card.infills = special.fill_prefix && special.fill_suffix && special.fill_middle;
  std::map<std::string_view, size_t> type_bytes;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    card.parameters += tensor.elements();
    card.bytes += tensor.bytes();
    type_bytes[tensor.type->name] += tensor.bytes();
  }
  card.weight_type = std::ranges::max_element(type_bytes, {}, [](const auto& entry) { return entry.second; })->first;
  for (const auto& [key, value] : checkpoint.metadata.entries()) {
    if (!key.starts_with("tokenizer.")) card.settings.set(key, value);
  }
  return card;
}

}  // namespace puna
