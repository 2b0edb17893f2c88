#include "backends/devices.h"
#include "media/mel_spectrum.h"
#include "speech/alignment.h"
#include "speech/segmenting.h"
#include "speech/tiny_whisper.h"

namespace puna::testing {
namespace {

using namespace speech;

class Whisper : public ::testing::Test {
 protected:
  Token at(double seconds) const { return model.first_time + static_cast<Token>(std::lround(seconds * 50)); }

  std::vector<Token> allowed(const std::vector<Token>& reply, float time_logit = -20) const {
    std::vector<float> logits(model.first_time);
    logits.resize(tiny.tokenizer.size(), time_logit);
    std::vector<float> scores;
    TokenRules(model, {.suppresses_symbols = false}).apply(logits, reply, true, scores);
    std::vector<Token> found;
    for (const Token token : {Token{70}, model.end, model.transcribe, at(0), at(0.5), at(0.52), at(1.5)}) {
      if (scores[token] > -INFINITY) found.push_back(token);
    }
    return found;
  }

  WindowResult cut(std::vector<Token> tokens, const Window& window) const {
    const std::vector<float> probabilities(tokens.size());
    return cut_at_timestamps(model, {std::move(tokens), probabilities, 0, Hypothesis::Ending::natural}, window);
  }

  std::unique_ptr<Device> device = make_cpu_device({.threads = 1});
  TinyWhisper tiny{*device};
  const Model& model = tiny.model;
};

TEST_F(Whisper, HasTransformersSpectrum) {
  const std::vector<float> wanted = tiny.stored("spectrum");
  const std::vector<float> found =
      mel_spectrum(tiny.stored("samples"), 2 * model.shape.source_rows, model.shape.mel_bands);
  ASSERT_EQ(found.size(), wanted.size());
  for (size_t index = 0; index < found.size(); ++index) ASSERT_NEAR(found[index], wanted[index], 1e-4) << index;
}

TEST_F(Whisper, HasTransformersLogits) {
  EXPECT_LE(TinyWhisper(*make_reference_device()).error(), 1e-4F);
  for (const std::string& set : cpu_instruction_sets())
    EXPECT_LE(TinyWhisper(*make_cpu_device({.threads = 1, .instruction_set = set})).error(), 0.01F) << set;
}

TEST_F(Whisper, HasTheSameBitsWhateverTheChunksThreadsAndCache) {
  EXPECT_TRUE(tiny.logits(1) == tiny.logits(40));
  EXPECT_TRUE(tiny.logits(40) == TinyWhisper(*make_cpu_device({.threads = 3}), 1, 0).logits(35));
}

TEST_F(Whisper, SearchesAlikeWithBeamsSideBySideOrInTurn) {
  const auto search = [](const TinyWhisper& each, size_t width) {
    Hearing hearing = each.hear();
    const TokenRules rules(each.model, {});
    const Search reading{hearing, rules, {each.model.start}, true};
    return width == 0 ? reading.by_samples(1, 0) : reading.by_beams(width);
  };
  const Hypothesis together = search(tiny, 4);
  const size_t steps = tiny.scheduler.status().steps;
  const Hypothesis in_turn = search(TinyWhisper(*device, 1), 4);
  EXPECT_EQ(together.tokens, in_turn.tokens);
  EXPECT_EQ(together.log_probability, in_turn.log_probability);
  EXPECT_LE(steps, model.shape.reply_tokens);
  EXPECT_EQ(search(tiny, 1).tokens, search(tiny, 0).tokens);
  EXPECT_NE(together.tokens, search(tiny, 0).tokens);
}

TEST_F(Whisper, RefusesAReplyPastItsPositions) {
  Hearing hearing(model, tiny.engine, tiny.stored("samples"), 20, false);
  const Pass pass{std::vector<Token>(model.shape.reply_tokens + 1), [](auto /*row*/) { return std::nullopt; }};
  EXPECT_TRUE(fails_with([&] { hearing.run({pass}); }, "lacks positions"));
}

TEST_F(Whisper, PutsTimestampsInPairsThatNeverGoBack) {
  EXPECT_EQ(allowed({}), (std::vector{at(0), at(0.5), at(0.52)}));
  EXPECT_EQ(allowed({at(0)}), (std::vector{70, model.end}));
  EXPECT_EQ(allowed({at(0.5), 70}), (std::vector{70, model.end, at(0.52), at(1.5)}));
  EXPECT_EQ(allowed({at(0), 70, at(0.5)}), (std::vector{model.end, at(0.5), at(0.52), at(1.5)}));
  EXPECT_EQ(allowed({at(0), 70, at(0.5), at(0.5)}), (std::vector{70, model.end}));
  // Each is less likely than a word, but not all of them together.
  EXPECT_EQ(allowed({at(0.5), 70}, -1), (std::vector{at(0.52), at(1.5)}));
}

TEST_F(Whisper, FindsALoopThroughItsTimestampsButNotAFewRepeats) {
  std::vector<Token> tokens = {at(0), 1, 2};
  for (int round = 1; round <= 11; ++round) {
    EXPECT_FALSE(find_loop(model, tokens));
    tokens.insert(tokens.end(), {7, 8, 9, at(round * 0.1), at(round * 0.1)});
  }
  EXPECT_EQ(find_loop(model, tokens), 6);
}

TEST_F(Whisper, GoesOnFromTheLastSureTimestamp) {
  constexpr Time second = one_second;
  Window window{.time = {10 * second, 12 * second}, .speech = {{10 * second, 12 * second}}, .cuts_speech = true};
  WindowResult result = cut({at(0), 70, at(1), at(1), 71, at(1.9)}, window);
  ASSERT_EQ(result.stretches.size(), 1);
  EXPECT_EQ(result.next_start, 11 * second);
  EXPECT_EQ(cut({at(0), 70}, window).next_start, 12 * second);

  // The model stops before the last speech, and writes in a silence.
  window = {.time = {0, 2 * second}, .speech = {{0, second / 4}, {5 * second / 4, 2 * second}}};
  result = cut({at(0), 70, at(0.5), at(0.5), 71, at(1)}, window);
  ASSERT_EQ(result.stretches.size(), 1);
  EXPECT_EQ(result.stretches[0].time.end, second / 4);
  EXPECT_EQ(result.next_start, second);
}

TEST_F(Whisper, KeepsCharactersWholeAndPunctuationWithItsWord) {
  std::vector<HeardToken> heard;
  for (const Token token : tiny.tokenizer.encode(" the café,\nok 你好。")) {
    const auto begin = static_cast<Time>(heard.size());
    heard.push_back({token, 1, {begin, begin + 1}});
  }
  const std::vector<Word> words = group_into_words(heard, tiny.tokenizer);
  std::vector<std::string> texts;
  for (const Word& word : words) texts.push_back(word.text());
  EXPECT_EQ(texts, (std::vector<std::string>{" the", " café,", " ok", " 你", "好。"}));
  EXPECT_EQ(words[1].time().end, 7);
}

TEST(Warping, FollowsTheHeaviestPath) {
  const std::vector<float> weights = {1, 1, -1, -1, -1, -1, -1, -1, 1, 1, 1, -1, -1, -1, -1, -1, -1, 1};
  EXPECT_EQ(warp(weights, 6), (std::vector<size_t>{0, 2, 5}));
  EXPECT_EQ(warp(std::vector<float>(3, NAN), 1).size(), 3);
}

}  // namespace
}  // namespace puna::testing
