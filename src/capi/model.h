#pragma once

#include <puna.h>

#include "engine/engine_thread.h"
#include "runtime/loaded_model.h"
#include "speech/silero.h"

namespace puna::capi {

/// A model at work. Its handle, streams and sequences share it, but no job does, so it never ends on its own thread.
class Model {
 public:
  Model(Checkpoint checkpoint, LoadOptions options, const std::filesystem::path& vad_model);

  const LoadedModel& loaded() const { return loaded_; }
  const speech::Silero* detector() const { return detector_ ? &*detector_ : nullptr; }
  void submit(std::vector<Job> jobs) { engine_.submit(std::move(jobs)); }
  /// To follow a change to a JobControl.
  void wake();
  /// Runs a transcription once the cache has room for another, unless it is cancelled first.
  void in_turn(const JobControl& control, const std::function<void()>& work);

 private:
  std::optional<speech::Silero> detector_;
  LoadedModel loaded_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t free_turns_;
  EngineThread engine_;
};

/// Fails on null.
const std::shared_ptr<Model>& model_of(const puna_model* handle);

}  // namespace puna::capi
