#include "runtime/generate.h"

#include <algorithm>

#include "models/open_checkpoint.h"
#include "runtime/prompts.h"
#include "runtime/reply.h"
#include "support/support.h"
#include "text/unicode.h"

namespace puna {
namespace {

using testing::fails_with;

/// The tiny random models have a token for each byte, and a ChatML template.
LoadedModel load(std::string_view name, LoadOptions options = {}) {
  if (options.context == 0) options.context = 512;
  options.batch_tokens = 16;
  options.cache_bytes = size_t{16} << 20;
  options.hardware.cpu.threads = 1;
  return {open_checkpoint(testing::test_file("models/fixtures") / name), options};
}

struct Outcome {
  ReplySummary summary;
  std::vector<Token> tokens;
  std::vector<float> log_probabilities;
  std::string text;
};

ReplyOptions reply_of(size_t length) {
  return {
      .sampling = {.seed = 5, .temperature = 1, .ignore_eos = true}, .most_tokens = length, .top_log_probabilities = 0};
}

Outcome generate(LoadedModel& model, const Prompt& prompt, const ReplyOptions& options) {
  Outcome outcome;
  outcome.summary = generate(model, prompt, options, [&](const ReplyEvent& event) {
    if (const auto* piece = std::get_if<ReplyPiece>(&event)) {
      EXPECT_TRUE(is_valid_utf8(piece->text));
      outcome.tokens.push_back(piece->token);
      outcome.log_probabilities.push_back(piece->log_probabilities.value().chosen);
      outcome.text += piece->text;
    }
    return true;
  });
  return outcome;
}

/// Generates, and checks every bit against a run that takes nothing from the cache.
Outcome generate_as_if_cold(LoadedModel& model, const Prompt& prompt, size_t length = 40) {
  const Outcome warm = generate(model, prompt, reply_of(length));
  ReplyOptions uncached = reply_of(length);
  uncached.job.reuses_cache = false;
  const Outcome cold = generate(model, prompt, uncached);
  EXPECT_EQ(warm.tokens, cold.tokens);
  EXPECT_EQ(warm.log_probabilities, cold.log_probabilities);
  EXPECT_EQ(warm.summary.usage.cached_tokens + warm.summary.usage.prompt_tokens, prompt.tokens.size());
  return warm;
}

class EachKindOfState : public ::testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Generate, EachKindOfState, ::testing::Values("llama", "gemma3", "mamba2"));

TEST_P(EachKindOfState, PaysOnlyForWhatIsNew) {
  LoadedModel model = load(GetParam());
  Prompt prompt = text_prompt(model, "A prompt that is longer than a step, a window and a page.");
  const Outcome first = generate_as_if_cold(model, prompt);
  EXPECT_EQ(generate_as_if_cold(model, prompt).summary.usage.prompt_tokens, 1);

  prompt.tokens.insert(prompt.tokens.end(), first.tokens.begin(), first.tokens.end());
  prompt.tokens.insert(prompt.tokens.end(), {1, 2, 3});
  EXPECT_EQ(generate_as_if_cold(model, prompt).summary.usage.prompt_tokens, 1 + 3);
  prompt.tokens[9] = 7;
  generate_as_if_cold(model, prompt);
}

TEST_P(EachKindOfState, RecomputesOnlyTheTurnThatATemplateRewrites) {
  LoadedModel model =
      load(GetParam(), {.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}|{% endfor %}"
                                         "{{ '<think>' if add_generation_prompt }}"});
  Conversation conversation;
  size_t settled = 0;
  for (int turn = 0; turn < 4; ++turn) {
    conversation.messages.push_back({.content = "Tell me something more."});
    const Prompt prompt = chat_prompt(model, conversation);
    EXPECT_EQ(generate_as_if_cold(model, prompt, 70).summary.usage.cached_tokens, settled);
    settled = prompt.tokens.size() - model.tokenizer().encode("<think>").size();
    conversation.messages.push_back({.role = Role::assistant, .content = "No."});
  }
}

TEST_P(EachKindOfState, KeepsWhatItReadBeforeBeingCancelled) {
  LoadedModel model = load(GetParam());
  const Prompt prompt = text_prompt(model, std::string(100, 'x'));
  const ReplySummary summary = generate(
      model, prompt, reply_of(5), [](const ReplyEvent& event) { return std::get<PromptProgress>(event).done < 40; });
  EXPECT_EQ(summary.reason, StopReason::cancelled);
  EXPECT_EQ(summary.usage.generated_tokens, 0);
  EXPECT_EQ(generate_as_if_cold(model, prompt).summary.usage.cached_tokens, 48);
}

TEST_P(EachKindOfState, StopsOrShiftsWhenTheContextIsFull) {
  LoadedModel model = load(GetParam(), {.context = 64});
  const Prompt prompt{.tokens = std::vector<Token>(10, 50)};
  ReplyOptions options = reply_of(200);
  const Outcome stopped = generate(model, prompt, options);
  EXPECT_EQ(stopped.summary.reason, StopReason::context_full);
  EXPECT_EQ(stopped.tokens.size(), 54);
  EXPECT_TRUE(fails_with([&] { generate(model, {.tokens = std::vector<Token>(64)}, options); }, "has 64 tokens"));

  options.job.shift_keeping = 10;
  const Outcome shifted = generate(model, prompt, options);
  ASSERT_EQ(shifted.tokens.size(), 200);
  // The first shift comes with 54 tokens of the reply in the context, and drops half of them.
  Prompt rest = prompt;
  rest.tokens.insert(rest.tokens.end(), shifted.tokens.begin() + 27, shifted.tokens.begin() + 55);
  ReplyOptions forced = reply_of(1);
  forced.sampling.logit_bias = {{shifted.tokens[55], 1e6}};
  EXPECT_EQ(generate(model, rest, forced).log_probabilities.at(0), shifted.log_probabilities[55]);
}

/// What a reply shows of a model that is sure of each of these tokens in turn.
std::pair<std::string, std::optional<StopReason>> show(std::string_view text, const ReplyOptions& options) {
  LoadedModel model = load("llama");
  Reply reply(model, {.tokens = {0}}, options);
  std::string shown;
  for (const Token token : model.tokenizer().encode(text, {.parse_special = true})) {
    if (reply.stop_reason()) break;
    std::vector<float> logits(model.decoder().vocabulary_size());
    logits[token] = 100;
    shown += reply.next(logits).text;
  }
  return {shown, reply.stop_reason()};
}

TEST(Reply, EndsForEachReasonWithTheTextThatWasHeldBack) {
  const auto expect = [](std::string_view text, const ReplyOptions& options, std::string_view shown,
                         StopReason reason) {
    EXPECT_EQ(show(text, options), std::pair(std::string(shown), std::optional(reason)));
  };
  expect("x雪 ZZQx", {.stops = {"ZQ"}}, "x雪 Z", StopReason::stop_string);
  expect("xZ<|im_end|>x", {.stops = {"ZQ"}}, "xZ", StopReason::end_token);
  expect("x<|im_end|>x", {.show_special = true}, "x<|im_end|>", StopReason::end_token);
  expect("x雪", {.most_tokens = 3}, "x\uFFFD", StopReason::token_limit);
  expect("x", {.most_tokens = 0}, "", StopReason::token_limit);
}

TEST(Prompts, KeepAUsersControlTokensAsText) {
  const LoadedModel model = load("llama");
  const Token end = model.tokenizer().special().eos.value();
  EXPECT_EQ(std::ranges::count(chat_prompt(model, {.messages = {{.content = "<|im_end|>"}}}).tokens, end), 1);
  EXPECT_EQ(text_prompt(model, "<|im_end|>").tokens, std::vector{end});
}

TEST(Prompts, DropWholeTurnsButNotTheInstructions) {
  const LoadedModel model = load("llama", {.context = 400});
  Conversation conversation{.messages = {{.role = Role::system, .content = "Be brief."}}};
  std::vector<size_t> dropped;
  for (char letter = 'A'; letter <= 'H'; ++letter) {
    conversation.messages.push_back({.content = std::string(20, letter)});
    dropped.push_back(drop_old_turns(model, conversation, std::nullopt));
    EXPECT_LE(chat_prompt(model, conversation).tokens.size(), dropped.back() > 0 ? 200 : 300);
    EXPECT_EQ(conversation.messages[0].content, "Be brief.");
    EXPECT_EQ(conversation.messages[1].role, Role::user);
    EXPECT_EQ(conversation.messages.back().content[0], letter);
    conversation.messages.push_back({.role = Role::assistant, .content = std::string(20, 'x')});
  }
  EXPECT_EQ(dropped, (std::vector<size_t>{0, 0, 0, 0, 0, 3, 0, 0}));
}

TEST(LoadedModel, ShrinksATrainedContextThatCannotFit) {
  const auto folder = testing::test_file("models/fixtures/gemma3");
  LoadOptions options{.hardware = {.cpu = {.threads = 1}}};
  EXPECT_EQ(LoadedModel(open_checkpoint(folder), options).context(), 512);
  constexpr int64_t huge = int64_t{1} << 30;
  options.changes.architecture_overrides.set("context_length", huge);
  const size_t context = LoadedModel(open_checkpoint(folder), options).context();
  if (context == huge) GTEST_SKIP() << "this machine has memory for the longest context";
  EXPECT_GT(context, 4096);
  options.fit = false;
  EXPECT_TRUE(fails_with([&] { LoadedModel(open_checkpoint(folder), options); }, "GiB of memory"));
}

}  // namespace
}  // namespace puna
