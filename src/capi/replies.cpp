#include "capi/conversation.h"
#include "capi/options.h"
#include "capi/stream.h"
#include "cli/runtime_options.h"
#include "runtime/generate.h"
#include "runtime/prompts.h"

using namespace puna;
using namespace puna::capi;

namespace {

constexpr size_t most_top_tokens = 1024;

/// Turns the events of one reply into those of its stream, on the engine's thread.
class ReplyWriter {
 public:
  explicit ReplyWriter(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  void operator()(ReplyEvent event) {
    if (auto* piece = std::get_if<ReplyPiece>(&event)) send(*piece);
    if (auto* summary = std::get_if<ReplySummary>(&event)) close(*summary);
  }

 private:
  void send(ReplyPiece& piece) {
    Event event{.fields = {.kind = PUNA_EVENT_PIECE, .token = piece.token}};
    event.text = std::move(piece.text);
    event.reasoning = std::move(piece.reasoning);
    for (const CallPiece& part : piece.calls) {
      if (!part.name.empty()) call_ = {.fields = {.kind = PUNA_EVENT_TOOL_CALL}, .name = part.name};
      call_.text += part.arguments;
      if (part.ending == CallPiece::Ending::broken) event.text += part.text;
      if (part.ending != CallPiece::Ending::whole) continue;
      channel_->send(call_);
      has_calls_ = true;
    }
    if (piece.log_probabilities) {
      event.fields.log_probability = piece.log_probabilities->chosen;
      for (const auto& [token, log_probability] : piece.log_probabilities->top) {
        event.tokens.push_back(token);
        event.values.push_back(log_probability);
      }
    }
    channel_->send(std::move(event));
  }

  int32_t finish_of(StopReason reason) const {
    if (reason == StopReason::cancelled) return PUNA_FINISH_CANCELLED;
    if (reason == StopReason::token_limit) return PUNA_FINISH_MAX_TOKENS;
    if (reason == StopReason::context_full) return PUNA_FINISH_CONTEXT_FULL;
    if (has_calls_) return PUNA_FINISH_TOOL_CALLS;
    return reason == StopReason::stop_string ? PUNA_FINISH_STOP_STRING : PUNA_FINISH_DONE;
  }

  void close(ReplySummary& summary) {
    channel_->close(summary.end.failure, {.fields = {.finish = finish_of(summary.reason),
                                                     .prompt_tokens = summary.usage.input_tokens(),
                                                     .cached_tokens = summary.usage.cached_tokens,
                                                     .generated_tokens = summary.usage.generated_tokens,
                                                     .seed = summary.seed},
                                          .text = std::move(summary.stop_string)});
  }

  std::shared_ptr<Channel> channel_;
  Event call_;
  bool has_calls_ = false;
};

void add_reply_options(Options& options, ReplyChoices& reply) {
  cli::add_reply_options(options, reply);
  options.add("--max-tokens N", "", store(reply.options.most_tokens));
  options.add("--logprobs N", "", store(reply.options.top_log_probabilities, 0, most_top_tokens));
  options.add("--stop TEXT", "", [&reply](std::string_view text) {
    if (text.empty() || !is_valid_utf8(text)) fail_usage("expected some UTF-8 text, found {}", quote(text));
    reply.options.stops.emplace_back(text);
  });
}

void add_conversation_options(Options& options, Conversation& conversation) {
  options.add("--tool-choice auto|none|required", "", [&conversation](std::string_view text) {
    conversation.tool_choice = static_cast<ToolChoice>(parse_choice(text, {"auto", "none", "required"}));
    if (conversation.tool_choice == ToolChoice::required && conversation.tools.empty())
      fail_usage("it asks for a call, but there are no tools");
  });
  options.add("--allowed-tool NAME", "", [&conversation](std::string_view name) {
    if (std::ranges::find(conversation.tools, name, &ToolDefinition::name) == conversation.tools.end())
      fail_usage("there is no tool named {}", quote(name));
    conversation.allowed_tools.emplace_back(name);
  });
  options.add("--parallel-tool-calls", "", store(conversation.takes_parallel_calls));
  options.add("--continue-final-message", "", store(conversation.continue_final_message));
}

const LoadedModel& generating_model(const puna_stream& stream) {
  const LoadedModel& model = stream.model->loaded();
  if (!model.can_generate())
    fail("the model only {}, and cannot generate", model.speech() ? "transcribes" : "embeds or ranks");
  return model;
}

void start_reply(const puna_stream& stream, const Prompt& prompt, const ReplyChoices& reply,
                 std::shared_ptr<const ReplyRules> rules) {
  const LoadedModel& model = stream.model->loaded();
  ReplyOptions options = reply.for_model(model, prompt.tokens.size());
  options.rules = std::move(rules);
  stream.submit({generation_job(model, prompt, options, ReplyWriter(stream.channel))});
}

void continue_text(const puna_stream& stream, const Prompt& prompt, const puna_options* given) {
  ReplyChoices reply;
  Options options("generating");
  add_reply_options(options, reply);
  options.read(given);
  start_reply(stream, prompt, reply, text_rules(generating_model(stream), reply.format));
}

}  // namespace

puna_error* puna_generate(puna_model* model, const char* prompt, size_t size, const puna_options* options,
                          puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    continue_text(own, text_prompt(generating_model(own), utf8(prompt, size, "prompt")), options);
  });
}

puna_error* puna_generate_from_tokens(puna_model* model, const puna_token* tokens, size_t count,
                                      const puna_options* options, puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    const std::span<const Token> prompt = items(tokens, count, "tokens");
    own.model->loaded().decoder().check(prompt);
    continue_text(own, {.tokens = {prompt.begin(), prompt.end()}}, options);
  });
}

puna_error* puna_chat(puna_model* model, const puna_conversation* conversation, const puna_options* options,
                      puna_stream** stream) {
  return open_stream(model, stream, [&](puna_stream& own) {
    const LoadedModel& loaded = generating_model(own);
    Conversation asked = required(conversation, "conversation");
    if (asked.messages.empty()) fail_usage("the conversation has no message");
    ReplyChoices reply{.options = {.reasoning = ReasoningFormat::apart}};
    LoadOptions unused;
    Options table("a chat");
    add_reply_options(table, reply);
    add_conversation_options(table, asked);
    cli::add_template_options(table, unused, asked, reply.options);
    table.read(options, {"--chat-template"});
    asked.add_generation_prompt = !asked.continue_final_message;
    const Prompt prompt = chat_prompt(loaded, asked);
    start_reply(own, prompt, reply, chat_rules(loaded, asked, prompt, reply.format));
  });
}
