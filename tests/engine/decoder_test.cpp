#include "engine/decoder.h"

#include <array>
#include <cmath>
#include <cstring>

#include "backends/devices.h"
#include "engine/tiny_models.h"
#include "models/model.h"

namespace puna::testing {
namespace {

using Floats = std::vector<float>;

/// Past one span of attention, and so past many pages and every window.
constexpr size_t length = 290;

::testing::AssertionResult same_bits(std::span<const float> found, std::span<const float> expected) {
  if (found.size() == expected.size() && std::memcmp(found.data(), expected.data(), found.size_bytes()) == 0) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "the logits differ";
}

class Machine {
 public:
  Machine(const std::string& model, const CpuOptions& options)
      : device_(make_cpu_device(options)),
        decoder_(record_model(open_tiny_model(model), length), std::array{device_.get()},
                 {.context = length, .batch_tokens = 2 * length, .sequences = 4}) {}

  Decoder* operator->() { return &decoder_; }

  /// The logits of every token, in steps whose sizes go round `chunks`.
  Floats read(Sequence& sequence, std::span<const Token> tokens, const std::vector<size_t>& chunks) {
    Floats all;
    for (size_t step = 0; !tokens.empty(); ++step) {
      const Chunk chunk{&sequence, tokens.first(std::min(tokens.size(), chunks[step % chunks.size()])), Wanted::all};
      const std::span<const float> logits = decoder_.step({&chunk, 1});
      all.insert(all.end(), logits.begin(), logits.end());
      tokens = tokens.subspan(chunk.tokens.size());
    }
    return all;
  }

  Floats read(std::span<const Token> tokens, const std::vector<size_t>& chunks = {length}) {
    Sequence sequence = decoder_.new_sequence();
    return read(sequence, tokens, chunks);
  }

  /// The same, between two other sequences that advance at other rates.
  Floats read_in_a_crowd(std::span<const Token> tokens) {
    const std::vector<Token> others = random_tokens(9, 2);
    std::vector<Sequence> sequences(3, decoder_.new_sequence());
    Floats all;
    for (size_t step = 0; !tokens.empty(); ++step) {
      const std::span<const Token> own = tokens.first(std::min(tokens.size(), step % 2 == 0 ? size_t{1} : 37));
      const std::span<const float> logits = decoder_.step(std::array{
          Chunk{&sequences[0], std::span(others).first(1 + step % 9), Wanted::none},
          Chunk{&sequences[1], own, Wanted::all}, Chunk{&sequences[2], std::span(others).last(1), Wanted::last}});
      all.insert(all.end(), logits.begin(), logits.end() - static_cast<ptrdiff_t>(decoder_.vocabulary_size()));
      tokens = tokens.subspan(own.size());
    }
    return all;
  }

 private:
  std::unique_ptr<Device> device_;
  Decoder decoder_;
};

class Identity : public ::testing::TestWithParam<std::string> {};

TEST_P(Identity, HoldsAcrossThreadsChunksNeighboursAndDecoding) {
  const std::vector<Token> tokens = random_tokens(length, 1);
  for (const std::string& set : cpu_instruction_sets()) {
    SCOPED_TRACE(set);
    Machine alone(GetParam(), {.threads = 1, .instruction_set = set});
    const Floats expected = alone.read(tokens);
    ASSERT_TRUE(std::ranges::all_of(expected, [](float logit) { return std::isfinite(logit); }));
    ASSERT_NE(expected.back(), expected[expected.size() - 1 - alone->vocabulary_size()]);
    EXPECT_TRUE(same_bits(alone.read(tokens, {1}), expected));
    Machine several(GetParam(), {.threads = 3, .instruction_set = set});
    EXPECT_TRUE(same_bits(several.read(tokens, {7, 64, 1, 2, 33, 150, 1}), expected));
    EXPECT_TRUE(same_bits(several.read_in_a_crowd(tokens), expected));
    Machine mapped(GetParam(), {.threads = 2, .weight_bytes = 20000, .instruction_set = set});
    EXPECT_TRUE(same_bits(mapped.read(tokens, {150, 3}), expected));
    Sequence sequence = several->new_sequence();
    EXPECT_TRUE(same_bits(several->extend(sequence, tokens), std::span(expected).last(alone->vocabulary_size())));
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Identity,
                         ::testing::Values("llama", "gemma3", "mamba2", "qwen3moe", "qwen35", "gemma4", "gpt-oss",
                                           "deepseek32", "kimi-linear", "mamba", "deepseek4", "rwkv7", "tiny:Q4_K_M",
                                           "tiny:BF16", "tiny-qwen3:Q8_0", "tiny-moe:Q4_0", "tiny:IQ2_XS"),
                         name_of_model);

class State : public ::testing::TestWithParam<std::string> {
 protected:
  /// Whether the sequence goes on as a fresh one with the same tokens would.
  ::testing::AssertionResult continues(Sequence& sequence, std::span<const Token> tokens) {
    const Floats expected = machine_.read(tokens);
    const Floats found = machine_.read(sequence, tokens.subspan(sequence.length()), {5, 1});
    return same_bits(found, std::span(expected).last(found.size()));
  }

  std::vector<Token> branching_at(size_t shared) const {
    std::vector<Token> branch = random_tokens(tokens_.size(), 7);
    std::copy_n(tokens_.begin(), shared, branch.begin());
    return branch;
  }

  Machine machine_{GetParam(), {.threads = 2}};
  const std::vector<Token> tokens_ = random_tokens(130, 1);
};

TEST_P(State, ForksDoNotDisturbEachOther) {
  for (const size_t shared : {1, 45, 64}) {
    Sequence trunk = machine_->new_sequence();
    machine_->extend(trunk, std::span(tokens_).first(shared));
    Sequence fork = trunk;
    machine_->extend(trunk, std::span(tokens_).subspan(shared, 3));
    EXPECT_TRUE(continues(fork, branching_at(shared))) << shared;
    EXPECT_TRUE(continues(trunk, tokens_)) << shared;
  }
}

TEST_P(State, RollsBackToASnapshot) {
  Sequence sequence = machine_->new_sequence();
  machine_->extend(sequence, std::span(tokens_).first(45));
  const Sequence snapshot = sequence;
  for (const std::vector<Token>& tokens : {tokens_, branching_at(45), tokens_}) {
    EXPECT_TRUE(continues(sequence, tokens));
    sequence = snapshot;
  }
}

TEST_P(State, TruncatesExactlyOrRefuses) {
  for (const size_t kept : {0, 10, 128}) {
    Sequence sequence = machine_->new_sequence();
    machine_->extend(sequence, tokens_);
    const bool is_possible = kept == 0 || GetParam() == "llama" || (GetParam() == "gemma3" && kept == 128);
    ASSERT_EQ(sequence.can_truncate(kept), is_possible) << kept;
    if (is_possible) {
      sequence.truncate(kept);
      EXPECT_TRUE(continues(sequence, branching_at(kept))) << kept;
    } else {
      EXPECT_TRUE(fails_with([&] { sequence.truncate(kept); }, "cannot go back"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, State, ::testing::Values("llama", "gemma3", "mamba2"), name_of_model);

TEST(Decoder, RefusesABadStepAndKeepsTheSequence) {
  Machine machine("llama", {.threads = 1});
  Sequence sequence = machine->new_sequence();
  EXPECT_TRUE(fails_with([&] { machine->extend(sequence, std::array{1, -1}); }, "outside the vocabulary"));
  EXPECT_TRUE(fails_with([&] { machine->extend(sequence, random_tokens(length + 1, 1)); }, "do not fit"));
  EXPECT_EQ(sequence.length(), 0);
}

TEST(Decoder, RefusesAContextBeyondMemoryBeforeLoading) {
  constexpr size_t context = size_t{1} << 30;
  const std::unique_ptr<Device> device = make_cpu_device();
  const Program program = record_model(synthetic_model("qwen3-0.6b:Q4_0"), context);
  EXPECT_TRUE(fails_with([&] { Decoder(program, std::array{device.get()}, {.context = context}); }, "enough for"));
}

}  // namespace
}  // namespace puna::testing
