#include <puna.h>

#include <future>
#include <numeric>

#include "base/files.h"
#include "models/open_checkpoint.h"
#include "runtime/generate.h"
#include "runtime/prompts.h"
#include "support/support.h"

namespace puna {
namespace {

using testing::test_file;

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;
using Values = std::initializer_list<std::pair<const char*, const char*>>;

void check(puna_error* error) {
  const Owned<puna_error> owned(error, puna_error_free);
  if (owned) throw std::runtime_error(puna_error_message(error));
}

template <typename Handle>
Owned<Handle> make(void (*free)(Handle*), auto function, auto... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, free};
}

Owned<puna_stream> start(auto function, auto... arguments) { return make(puna_stream_free, function, arguments...); }

::testing::AssertionResult is_error(puna_error* error, std::string_view words, int32_t code = PUNA_ERROR_ARGUMENT) {
  const Owned<puna_error> owned(error, puna_error_free);
  const std::string_view message = puna_error_message(error);
  if (puna_error_code(error) == code && message.find(words) != message.npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << puna_error_code(error) << ": " << message;
}

Owned<puna_options> options_of(Values values) {
  auto options = make(puna_options_free, puna_options_new);
  for (const auto& [name, value] : values) check(puna_options_add(options.get(), name, value));
  return options;
}

Owned<puna_model> load(std::string_view folder = "models/fixtures/llama", const char* context = "256") {
  return make(puna_model_free, puna_model_load, test_file(folder).c_str(),
              options_of({{"threads", "1"}, {"ctx-size", context}}).get());
}

struct Outcome {
  std::string text;
  std::vector<Token> tokens;
  std::map<size_t, std::vector<float>> rows;
  puna_event end{};
};

Outcome drain(const Owned<puna_stream>& stream) {
  Outcome outcome;
  for (const puna_event* event = nullptr; outcome.end.kind != PUNA_EVENT_END; outcome.end = *event) {
    check(puna_stream_next(stream.get(), -1, &event));
    outcome.text.append(event->text, event->text_size);
    if (event->kind == PUNA_EVENT_PIECE) outcome.tokens.push_back(event->token);
    if (event->count > 0) outcome.rows[event->index].assign(event->values, event->values + event->count);
  }
  return outcome;
}

Owned<puna_stream> start_text(puna_model* model, const std::string& prompt) {
  return start(puna_generate, model, prompt.data(), prompt.size(),
               options_of({{"seed", "7"}, {"max-tokens", "12"}, {"ignore-eos", "true"}}).get());
}

Owned<puna_stream> start_endless(puna_model* model) {
  return start(puna_generate, model, "The", PUNA_TERMINATED,
               options_of({{"ignore_eos", "true"}, {"context-shift", "true"}}).get());
}

TEST(Library, GeneratesWhatTheRuntimeDoes) {
  LoadedModel own(open_checkpoint(test_file("models/fixtures/llama")), {.context = 256});
  std::string expected;
  generate(own, text_prompt(own, "The"), {.sampling = {.seed = 7, .ignore_eos = true}, .most_tokens = 12},
           [&](const ReplyEvent& event) {
             if (const auto* piece = std::get_if<ReplyPiece>(&event)) expected += piece->text;
             return true;
           });
  const auto stream = start_text(load().get(), "The");
  const Outcome outcome = drain(stream);
  EXPECT_EQ(outcome.text, expected);
  EXPECT_EQ(outcome.end.size, sizeof(puna_event));
  EXPECT_EQ(outcome.end.generated_tokens, 12U);
  EXPECT_EQ(outcome.end.seed, 7U);
  puna_stream_cancel(stream.get());
  EXPECT_EQ(drain(stream).end.finish, PUNA_FINISH_MAX_TOKENS);
}

TEST(Library, ThreadsGetWhatEachWouldAlone) {
  const auto model = load();
  const auto reply = [](puna_model* on, size_t index) { return drain(start_text(on, std::to_string(index))).tokens; };
  std::vector<std::future<std::vector<Token>>> replies;
  for (size_t index = 0; index < 20; ++index)
    replies.push_back(std::async(std::launch::async, reply, model.get(), index));
  const auto alone = load();
  for (size_t index = 0; index < 20; ++index) EXPECT_EQ(replies[index].get(), reply(alone.get(), index));
}

TEST(Library, AnotherThreadCancelsAStream) {
  const auto model = load();
  const auto stream = start_endless(model.get());
  const puna_event* event = nullptr;
  check(puna_stream_next(stream.get(), -1, &event));
  auto reader = std::async(std::launch::async, [&] { return drain(stream); });
  puna_stream_cancel(stream.get());
  EXPECT_EQ(reader.get().end.finish, PUNA_FINISH_CANCELLED);
}

TEST(Library, AWaitEndsWithNoEventAndAFreedStreamGivesUpItsPlace) {
  const auto model = make(puna_model_free, puna_model_load, test_file("models/fixtures/llama").c_str(),
                          options_of({{"parallel", "1"}, {"ctx-size", "256"}, {"threads", "1"}}).get());
  auto first = start_endless(model.get());
  const auto second = start_text(model.get(), "A");
  const puna_event* event = nullptr;
  check(puna_stream_next(second.get(), 0, &event));
  EXPECT_EQ(event, nullptr);
  first.reset();
  EXPECT_EQ(drain(second).tokens.size(), 12U);
}

TEST(Library, HandlesAreFreedInAnyOrder) {
  std::array order = {0, 1, 2};
  do {
    auto model = load();
    auto sequence = make(puna_sequence_free, puna_sequence_new, model.get());
    auto stream = start_endless(model.get());
    const Token token = 5;
    for (const int which : order) {
      which == 0 ? model.reset() : which == 1 ? sequence.reset() : stream.reset();
      if (!sequence) continue;
      EXPECT_EQ(drain(start(puna_sequence_decode, sequence.get(), &token, 1, 1)).rows.size(), 1U);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(Library, ATruncatedSequenceGoesOnWithTheSameLogits) {
  std::vector<Token> tokens(70);
  std::iota(tokens.begin(), tokens.end(), 10);
  for (const char* name : {"models/fixtures/llama", "models/fixtures/gemma3", "models/fixtures/mamba2"}) {
    const auto whole = make(puna_sequence_free, puna_sequence_new, load(name).get());
    const auto rows = drain(start(puna_sequence_decode, whole.get(), tokens.data(), 70, 70)).rows;
    ASSERT_EQ(rows.size(), 70U);
    const auto sequence = make(puna_sequence_free, puna_sequence_new, load(name).get());
    const auto decode = [&](size_t first, size_t count, size_t wanted) {
      return drain(start(puna_sequence_decode, sequence.get(), &tokens[first], count, wanted)).rows;
    };
    EXPECT_TRUE(decode(0, 40, 0).empty());
    EXPECT_EQ(decode(40, 1, 1).at(40), rows.at(40));
    decode(0, 9, 1);
    check(puna_sequence_truncate(sequence.get(), 33));
    EXPECT_EQ(decode(0, 0, 1).at(32), rows.at(32));
    EXPECT_EQ(decode(33, 37, 2), decltype(rows)(rows.find(68), rows.end()));
    EXPECT_EQ(puna_sequence_length(sequence.get()), 70U);
  }
}

TEST(Library, UnreadWorkPausesAndThenGoesOn) {
  const auto model = make(puna_model_free, puna_model_load, test_file("models/fixtures/llama").c_str(),
                          options_of({{"parallel", "1"}, {"ctx-size", "256"}, {"threads", "1"}}).get());
  const auto endless =
      start(puna_generate, model.get(), "The", PUNA_TERMINATED,
            options_of({{"ignore-eos", "true"}, {"context-shift", "true"}, {"logprobs", "1024"}}).get());
  // There is one place, so this ends only if the first has paused.
  EXPECT_EQ(drain(start_text(model.get(), "A")).tokens.size(), 12U);
  const puna_event* event = nullptr;
  for (size_t bytes = 0; bytes < size_t{17} << 20; bytes += sizeof(puna_event) + event->count * 8)
    check(puna_stream_next(endless.get(), -1, &event));
  EXPECT_EQ(event->kind, PUNA_EVENT_PIECE);
}

TEST(Library, TokensAreCountedBeyondTheCapacity) {
  const auto model = load();
  const std::string text("two\0 w\xffrds", 10);
  size_t count = 0;
  check(puna_tokenize(model.get(), text.data(), text.size(), 0, nullptr, 0, &count));
  std::vector<Token> tokens(count, -1);
  check(puna_tokenize(model.get(), text.data(), text.size(), 0, tokens.data(), count - 1, &count));
  EXPECT_EQ(tokens.back(), -1);
  check(puna_tokenize(model.get(), text.data(), text.size(), 0, tokens.data(), count, &count));
  std::string back(100, '?');
  check(puna_detokenize(model.get(), tokens.data(), count, 0, back.data(), back.size(), &count));
  EXPECT_EQ(back.substr(0, count + 1), text + "?");
}

TEST(Library, EachTextGetsItsOwnVector) {
  const auto model = load("models/embedders/bert", "0");
  const char* texts[] = {"one word", "something else", "one word more"};
  const size_t sizes[] = {PUNA_TERMINATED, 14, 8};
  const auto rows =
      drain(start(puna_embed, model.get(), texts, sizes, 3, options_of({{"dimensions", "8"}}).get())).rows;
  EXPECT_EQ(rows.at(0).size(), 8U);
  EXPECT_EQ(rows.at(0), rows.at(2));
  EXPECT_NE(rows.at(0), rows.at(1));
  EXPECT_EQ(drain(start(puna_embed, model.get(), nullptr, nullptr, 0, nullptr)).end.finish, PUNA_FINISH_DONE);
}

TEST(Library, AnImageReachesTheModel) {
  const auto model = load("runtime/sighted/qwen3-vl", "0");
  const auto reply = [&](const char* name) {
    const std::string bytes = read_file(test_file("runtime/sighted") / name, 1 << 20);
    const auto conversation = make(puna_conversation_free, puna_conversation_new);
    check(puna_conversation_add_message(conversation.get(), "user", nullptr, 0));
    check(puna_conversation_add_image(conversation.get(), bytes.data(), bytes.size()));
    check(puna_conversation_add_text(conversation.get(), "What is it?", PUNA_TERMINATED));
    const auto options = options_of({{"max-tokens", "1"}, {"logprobs", "4"}});
    return drain(start(puna_chat, model.get(), conversation.get(), options.get())).rows.at(0);
  };
  EXPECT_EQ(reply("wide.png"), reply("wide.png"));
  EXPECT_NE(reply("wide.png"), reply("tall.jpg"));
}

TEST(Library, TranscriptionsTakeTurnsAndCanBeDropped) {
  auto model = load("speech/whisper", "0");
  std::vector<float> samples(16000);
  for (size_t index = 0; index < samples.size(); ++index) samples[index] = std::sin(index * index / 9e4F) / 2;
  const auto options = options_of({{"beam-size", "1"}, {"no-fallback", "true"}, {"language", "de"}});
  std::vector<Owned<puna_stream>> streams;
  for (size_t index = 0; index < 7; ++index)
    streams.push_back(start(puna_transcribe_samples, model.get(), samples.data(), samples.size(), 8000, options.get()));
  model.reset();
  streams[1].reset();
  streams[5].reset();
  puna_stream_cancel(streams[4].get());
  EXPECT_EQ(drain(streams[4]).end.finish, PUNA_FINISH_CANCELLED);
  const Outcome last = drain(streams[6]);
  EXPECT_STREQ(last.end.name, "de");
  EXPECT_EQ(last.end.end, 2);
  EXPECT_EQ(last.text, drain(streams[0]).text);
}

TEST(Library, TheCallbackGetsWhatWouldBePrinted) {
  std::string messages;
  const auto keep = [](int32_t level, const char* message, void* data) {
    *static_cast<std::string*>(data) += fmt::format("{} {}\n", level, message);
  };
  check(puna_set_log(PUNA_LOG_DEBUG, keep, &messages));
  ::testing::internal::CaptureStderr();
  load("models/fixtures/llama", "70000");
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  check(puna_set_log(PUNA_LOG_INFO, nullptr, nullptr));
  EXPECT_NE(messages.find("2 the model was trained for"), messages.npos) << messages;
}

TEST(Library, NullIsAnError) {
  const auto model = load();
  puna_stream* stream = nullptr;
  puna_model* other = model.get();
  const puna_event* event = nullptr;
  size_t count = 0;
  const char* no_text = nullptr;
  for (puna_error* error : {puna_options_new(nullptr),
                            puna_options_add(nullptr, "a", "b"),
                            puna_options_add(options_of({}).get(), "a", nullptr),
                            puna_model_load(nullptr, nullptr, &other),
                            puna_model_load("a", nullptr, nullptr),
                            puna_model_property(model.get(), "context", nullptr),
                            puna_tokenize(nullptr, "a", 1, 0, nullptr, 0, &count),
                            puna_tokenize(model.get(), nullptr, 1, 0, nullptr, 0, &count),
                            puna_tokenize(model.get(), "a", 1, 0, nullptr, 4, &count),
                            puna_detokenize(model.get(), nullptr, 1, 0, nullptr, 0, &count),
                            puna_token_ends_reply(model.get(), 1, nullptr),
                            puna_stream_next(nullptr, 0, &event),
                            puna_generate(nullptr, "a", 1, nullptr, &stream),
                            puna_generate(model.get(), nullptr, PUNA_TERMINATED, nullptr, &stream),
                            puna_generate(model.get(), "a", 1, nullptr, nullptr),
                            puna_generate_from_tokens(model.get(), nullptr, 1, nullptr, &stream),
                            puna_conversation_new(nullptr),
                            puna_conversation_add_message(nullptr, "user", "a", 1),
                            puna_conversation_add_text(nullptr, "a", 1),
                            puna_conversation_add_image(nullptr, "a", 1),
                            puna_conversation_add_reasoning(nullptr, "a", 1),
                            puna_conversation_add_tool_call(nullptr, "a", "b", "{}"),
                            puna_conversation_set_tool_call_id(nullptr, "a"),
                            puna_conversation_add_tool(nullptr, "a", nullptr, nullptr),
                            puna_chat(model.get(), nullptr, nullptr, &stream),
                            puna_sequence_new(model.get(), nullptr),
                            puna_sequence_decode(nullptr, nullptr, 0, 0, &stream),
                            puna_sequence_truncate(nullptr, 0),
                            puna_embed(model.get(), &no_text, nullptr, 1, nullptr, &stream),
                            puna_rank(model.get(), nullptr, 1, nullptr, nullptr, 0, nullptr, &stream),
                            puna_transcribe_file(model.get(), nullptr, nullptr, &stream),
                            puna_transcribe_bytes(model.get(), nullptr, 1, nullptr, &stream),
                            puna_transcribe_samples(model.get(), nullptr, 1, 16000, nullptr, &stream)}) {
    EXPECT_TRUE(is_error(error, "is NULL"));
  }
  EXPECT_EQ(other, nullptr);
  puna_stream_cancel(nullptr);
  puna_stream_free(nullptr);
  EXPECT_EQ(puna_sequence_length(nullptr), 0U);
}

TEST(Library, BadInputIsNamed) {
  const auto model = load();
  puna_stream* stream = nullptr;
  const auto generate = [&](Values values, const std::string& prompt = "a") {
    return puna_generate(model.get(), prompt.data(), prompt.size(), options_of(values).get(), &stream);
  };
  EXPECT_TRUE(is_error(generate({{"temprature", "1"}}), "did you mean temperature?"));
  EXPECT_TRUE(is_error(generate({{"top-p", "7"}}), "top-p"));
  EXPECT_TRUE(is_error(generate({{"json-schema", "{"}}), "json-schema"));
  EXPECT_TRUE(is_error(generate({}, "a\xff"), "not UTF-8 at byte 1"));
  EXPECT_TRUE(is_error(generate({}, std::string(999, '\1')), "no room", PUNA_ERROR_CONTEXT));
  size_t count = 0;
  EXPECT_TRUE(is_error(puna_tokenize(model.get(), "a", 1, 8, nullptr, 0, &count), "unknown bits"));
  const auto sequence = make(puna_sequence_free, puna_sequence_new, model.get());
  for (const Token token : {-1, 1 << 30}) {
    EXPECT_TRUE(is_error(puna_detokenize(model.get(), &token, 1, 0, nullptr, 0, &count), "token"));
    EXPECT_TRUE(is_error(puna_generate_from_tokens(model.get(), &token, 1, nullptr, &stream), "token"));
    EXPECT_TRUE(is_error(puna_sequence_decode(sequence.get(), &token, 1, 1, &stream), "token"));
  }
  const std::vector<Token> tokens(257, 5);
  EXPECT_TRUE(is_error(puna_sequence_decode(sequence.get(), tokens.data(), 1, 2, &stream), "rows is 2"));
  EXPECT_TRUE(
      is_error(puna_sequence_decode(sequence.get(), tokens.data(), 257, 1, &stream), "257", PUNA_ERROR_CONTEXT));
  EXPECT_TRUE(is_error(puna_sequence_truncate(sequence.get(), 1), "has 0 tokens"));
  EXPECT_TRUE(is_error(puna_transcribe_bytes(model.get(), "a", 1, nullptr, &stream), "no speech model"));

  const auto conversation = make(puna_conversation_free, puna_conversation_new);
  EXPECT_TRUE(is_error(puna_chat(model.get(), conversation.get(), nullptr, &stream), "no message"));
  EXPECT_TRUE(is_error(puna_conversation_add_message(conversation.get(), "robot", "a", 1), "role"));
  check(puna_conversation_add_message(conversation.get(), "user", "a", 1));
  EXPECT_TRUE(is_error(puna_conversation_add_image(conversation.get(), "text", 4), "image 1 of message 1"));
  EXPECT_TRUE(is_error(puna_conversation_add_reasoning(conversation.get(), "a", 1), "only an assistant"));

  puna_model* other = nullptr;
  EXPECT_TRUE(is_error(puna_model_load("/no/such.gguf", nullptr, &other), "such.gguf", PUNA_ERROR_FAILED));
  EXPECT_TRUE(
      is_error(puna_model_load("/a", options_of({{"reasoning", "on"}}).get(), &other), "no option for loading"));
}

}  // namespace
}  // namespace puna
