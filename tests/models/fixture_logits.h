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

/// Those of the head for drafts, for every token but the last.
inline std::vector<float> head_logits(Decoder& decoder, std::span<const Token> tokens) {
  Sequence sequence = decoder.new_sequence();
  decoder.extend(sequence, tokens.first(tokens.size() - 1));
  const std::span<const float> rows = decoder.read(Output::hidden);
  const std::vector<float> hidden(rows.begin(), rows.end());
  decoder.run_head(std::array{HeadChunk{&sequence, 0, tokens.subspan(1), hidden, Wanted::all}});
  const std::span<const float> logits = decoder.read(Output::head_logits);
  return {logits.begin(), logits.end()};
}

/// The text that a fixture's logits were stored for.
inline std::vector<Token> fixture_tokens(std::string_view name) {
  const Checkpoint expected = open_safetensors_file(fixture_folder(name) / "expected.safetensors");
  std::vector<Token> tokens;
  for (const float token : expected.tensors.at("tokens").to_floats()) tokens.push_back(static_cast<Token>(token));
  return tokens;
}

/// The largest difference from the logits that are stored with a fixture, or NaN.
inline float fixture_error(std::string_view name, const Checkpoint& checkpoint, Device& device,
                           Device* stand_in = nullptr) {
  std::vector<Device*> devices = {&device};
  if (stand_in != nullptr) devices.push_back(stand_in);
  // Past every fixture's window and the first page, with both still to be crossed again while decoding.
  constexpr size_t prefill = 45;
  // The stored logits are those of every fourth entry of the vocabulary.
  constexpr size_t stride = 4;
  const Checkpoint expected = open_safetensors_file(fixture_folder(name) / "expected.safetensors");
  const std::vector<Token> tokens = fixture_tokens(name);
  float largest = 0;
  const auto compare = [&](const std::vector<float>& found, const std::string& tensor) {
    const std::vector<float> wanted = expected.tensors.at(tensor).to_floats();
    EXPECT_EQ(found.size(), wanted.size() * stride);
    for (size_t index = 0; index < wanted.size() && !std::isnan(largest); ++index)
      largest = std::max(std::abs(found.at(index * stride) - wanted[index]), largest);
  };
  const bool has_head = expected.tensors.contains("head_logits");
  Decoder decoder(record_model(checkpoint, tokens.size(), {}, has_head), devices,
                  {.context = tokens.size(), .batch_tokens = has_head ? tokens.size() : prefill});
  compare(all_logits(decoder, tokens, prefill), "logits");
  if (has_head) compare(head_logits(decoder, tokens), "head_logits");
  return largest;
}

}  // namespace puna::testing
