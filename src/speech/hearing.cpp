#include "speech/hearing.h"

#include <algorithm>
#include <atomic>
#include <future>

#include "base/error.h"
#include "media/mel_spectrum.h"

namespace puna::speech {
namespace {

std::vector<float> feature_rows(std::span<const float> samples, size_t rows, size_t bands) {
  constexpr size_t margin = frames_in_feature_row / 2;
  std::vector<float> spectrum = mel_spectrum(samples, 2 * rows, bands);
  spectrum.insert(spectrum.begin(), margin * bands, 0);
  spectrum.resize(spectrum.size() + margin * bands);
  std::vector<float> features;
  features.reserve(rows * (frames_in_feature_row * bands + 1));
  for (size_t row = 0; row < rows; ++row) {
    const float* frames = &spectrum[2 * row * bands];
    features.insert(features.end(), frames, frames + frames_in_feature_row * bands);
    features.push_back(row == 0 ? 0 : 1);
  }
  return features;
}

/// No two windows have the same, so no client is ever given what was computed for another.
std::vector<Token> new_source(size_t rows) {
  static constinit std::atomic<uint64_t> windows = 0;
  std::vector<Token> tokens(rows);
  for (uint64_t number = windows++; Token & token : tokens) {
    token = ~static_cast<Token>(number & INT32_MAX);
    number >>= 31;
  }
  return tokens;
}

class PassListener final : public Listener {
 public:
  PassListener(Pass pass, std::vector<float>& keys) : pass_(std::move(pass)), keys_(keys) {}

  std::future<void> ending() { return ending_.get_future(); }

  std::optional<Token> accept(size_t /*index*/, std::span<const float> row) override { return pass_.accept(row); }
  void accept_source_keys(std::span<const float> keys) override { keys_.assign(keys.begin(), keys.end()); }
  void end(const JobEnd& end) override { end.failure ? ending_.set_exception(end.failure) : ending_.set_value(); }

 private:
  Pass pass_;
  std::vector<float>& keys_;
  std::promise<void> ending_;
};

}  // namespace

Hearing::Hearing(const Model& model, const Engine& engine, std::span<const float> samples, size_t rows, bool keeps_keys)
    : model_(model),
      engine_(engine),
      features_(std::make_shared<const std::vector<float>>(feature_rows(samples, rows, model.shape.mel_bands))),
      source_(new_source(rows)),
      keeps_keys_(keeps_keys) {}

void Hearing::run(std::vector<Pass> passes) {
  std::vector<Job> jobs;
  std::vector<std::future<void>> endings;
  for (Pass& pass : passes) {
    Job job{.tokens = source_,
            .output = pass.output,
            .wanted = Wanted::all,
            .first_wanted = source_.size() + pass.tokens.size() - pass.wanted_rows,
            .features = features_,
            .wants_source_keys = keeps_keys_ && !is_encoded_,
            .options = {.most_drafts = 0},
            .control = engine_.control};
    job.tokens.insert(job.tokens.end(), pass.tokens.begin(), pass.tokens.end());
    auto listener = std::make_shared<PassListener>(std::move(pass), keys_);
    endings.push_back(listener->ending());
    job.listener = std::move(listener);
    jobs.push_back(std::move(job));
  }
  engine_.submit(std::move(jobs));
  // The passes refer to the caller's variables, so none may still run when a failure unwinds those.
  for (const std::future<void>& ending : endings) ending.wait();
  for (std::future<void>& ending : endings) ending.get();
  if (engine_.control->is_cancelled) fail("the transcription was cancelled");
  is_encoded_ = true;
}

}  // namespace puna::speech
