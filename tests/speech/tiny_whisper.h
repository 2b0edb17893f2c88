#pragma once

#include "engine/scheduler.h"
#include "formats/safetensors.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "speech/hearing.h"
#include "support/support.h"

namespace puna::testing {

/// The random model that make_whisper.py writes, with a scheduler.
struct TinyWhisper {
  explicit TinyWhisper(Device& device, size_t concurrency = 4, size_t cache_bytes = SIZE_MAX)
      : decoder(record_model(checkpoint, context), std::array{&device},
                {.context = context, .batch_tokens = 256, .sequences = concurrency + 1}),
        scheduler(decoder, {.concurrency = concurrency, .cache_bytes = cache_bytes}) {}

  std::vector<float> stored(const std::string& name) const { return expected.tensors.at(name).to_floats(); }
  speech::Hearing hear() const { return {model, engine, stored("samples"), model.shape.source_rows, true}; }

  /// Of the stored tokens: the first `prefill` from one pass, and then a pass for each.
  std::vector<float> logits(size_t prefill) const {
    const std::vector<float> values = stored("tokens");
    const std::vector<Token> tokens(values.begin(), values.end());
    std::vector<float> all;
    const auto keep = [&](std::span<const float> row) {
      all.insert(all.end(), row.begin(), row.end());
      return std::nullopt;
    };
    speech::Hearing hearing = hear();
    for (size_t end = prefill; end <= tokens.size(); ++end)
      hearing.run({{{tokens.data(), tokens.data() + end}, keep, end == prefill ? prefill : 1}});
    return all;
  }

  /// The largest difference from transformers' logits, of which every fourth is stored.
  float error() const {
    const std::vector<float> found = logits(30);
    const Tensor& wanted = expected.tensors.at("logits");
    EXPECT_EQ(found.size(), wanted.rows() * tokenizer.size());
    float largest = 0;
    for (size_t index = 0; const float value : wanted.to_floats()) {
      const float own = found.at(index / wanted.columns() * tokenizer.size() + index % wanted.columns() * 4);
      largest = std::isnan(own) ? INFINITY : std::max(largest, std::abs(own - value));
      ++index;
    }
    return largest;
  }

  Checkpoint checkpoint = open_checkpoint(test_file("speech/whisper"));
  Checkpoint expected = open_safetensors_file(test_file("speech/whisper/expected.safetensors"));
  size_t context = trained_context(checkpoint);
  Tokenizer tokenizer{checkpoint.metadata};
  speech::Model model{tokenizer, read_speech_shape(checkpoint.metadata).value()};
  Decoder decoder;
  Scheduler scheduler;
  speech::Engine engine{[this](std::vector<Job> jobs) {
    for (Job& job : jobs) scheduler.submit(std::move(job));
    scheduler.run_until_idle();
  }};
};

}  // namespace puna::testing
