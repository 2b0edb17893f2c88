#pragma once

#include "speech/model.h"
#include "speech/settings.h"
#include "speech/silero.h"

namespace puna::speech {

/// Gets the segments of each window, which may be none, and the moment up to which the recording is done.
using Delivery = std::function<void(const std::vector<Segment>& segments, Time done)>;

/// What stays the same from one recording to the next. Nothing of one is carried into another.
struct Transcriber {
  const Model& model;
  Engine engine;
  const Silero* detector = nullptr;

  /// Fails with a UsageError on settings that the model cannot follow.
  void check(const Settings& settings) const;
  /// It returns when it is done, and calls `deliver` on the caller's thread.
  Summary run(AudioReader& audio, const Settings& settings, const Delivery& deliver) const;
};

}  // namespace puna::speech
