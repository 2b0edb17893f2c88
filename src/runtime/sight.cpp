#include "runtime/sight.h"

#include "base/log.h"
#include "models/model.h"

namespace puna {
namespace {

std::optional<Sight> load(const ProjectorOptions& options, const Checkpoint& language_model, Hardware& hardware,
                          bool wants_fingerprint) {
  const std::optional<Checkpoint> projector = open_projector(options.path);
  if (!projector) return std::nullopt;
  Sight sight{.shape = read_projector_shape(*projector, options.budget)};
  Program program = record_projector(*projector, sight.shape);
  sight.width = program.outputs.at("image_rows").width;
  record_model(language_model, 1, {}, false, sight.width);
  if (wants_fingerprint) sight.fingerprint = hash_weights(*projector);

  const DecoderLimits limits = ImageEncoder::limits_for(sight.shape.most_patches(), sight.shape.patches);
  const bool offloads = options.offloads && hardware.place_whole(program, limits, "the projector");
  sight.encoder =
      std::make_unique<ImageEncoder>(std::move(program), offloads ? hardware.devices() : hardware.devices().last(1),
                                     limits.context, sight.shape.patches);
  if (offloads) hardware.report(sight.encoder->plan(), limits, ", for the projector");
  return sight;
}

}  // namespace

std::optional<Sight> load_sight(const ProjectorOptions& options, const Checkpoint& language_model, Hardware& hardware,
                                bool wants_fingerprint) {
  if (options.path.empty()) return std::nullopt;
  try {
    return load(options, language_model, hardware, wants_fingerprint);
  } catch (const Error& error) {
    if (options.is_named && dynamic_cast<const UnsupportedProjector*>(&error) == nullptr)
      fail("cannot use the projector {}: {}", options.path.string(), error.what());
    log::info("the model takes only text: {}", error.what());
    return std::nullopt;
  }
}

}  // namespace puna
