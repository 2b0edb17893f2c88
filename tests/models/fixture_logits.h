#pragma once

#include <array>
#include <cmath>

#include "engine/decoder.h"
#include "models/fixture.h"
#include "models/model.h"

namespace puna::testing {

/// Those of every token: the first `prefill` from one step, and the rest one by one.
inline std::vector<float> all_logits(Decoder& decoder, std::span<const Token> tokens, size_t prefill) {
  Sequence sequence = decoder.new_sequence();
  std::vector<float> all;
  for (size_t done = 0; done < tokens.size(); done = sequence.length()) {
    const Chunk chunk{&sequence, tokens.subspan(done, done == 0 ? prefill : 1), Wanted::all};
    const std::span<const float> logits = decoder.step({&chunk, 1});
    all.insert(all.end(), logits.begin(), logits.end());
  }
  return all;
}

/// The largest difference from the logits that transformers computed for a fixture, or NaN.
inline float fixture_error(std::string_view name, const Checkpoint& checkpoint, Device& device) {
  // Past every fixture's window and the first page, with both still to be crossed again while decoding.
  constexpr size_t prefill = 45;
  // The stored logits are those of every fourth entry of the vocabulary.
  constexpr size_t stride = 4;
  const Checkpoint expected = open_safetensors_file(fixture_folder(name) / "expected.safetensors");
  std::vector<Token> tokens;
  for (const float token : expected.tensors.at("tokens").to_floats()) tokens.push_back(static_cast<Token>(token));
  Decoder decoder(record_model(checkpoint, tokens.size()), std::array{&device},
                  {.context = tokens.size(), .batch_tokens = prefill});
  const std::vector<float> found = all_logits(decoder, tokens, prefill);
  const std::vector<float> wanted = expected.tensors.at("logits").to_floats();
  EXPECT_EQ(found.size(), wanted.size() * stride);
  float largest = 0;
  for (size_t index = 0; index < wanted.size() && !std::isnan(largest); ++index)
    largest = std::max(std::abs(found.at(index * stride) - wanted[index]), largest);
  return largest;
}

}  // namespace puna::testing
