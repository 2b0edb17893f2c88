#include "server/chat_fields.h"
#include "server/openai_replies.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

Message read_message(const Field& field) {
  Message message{.role =
                      static_cast<Role>(field["role"].choice({"system", "developer", "user", "assistant", "tool"}))};
  const Field content = field["content"];
  if (!content && message.role != Role::assistant) content.fail_expecting("a string or a list of parts");
  message.content = read_content(content);
  message.reasoning = field.any_of({"reasoning_content", "reasoning"}).text("");
  message.tool_call_id = field["tool_call_id"].text("");
  for (const Field& call : field["tool_calls"].items()) {
    const Field arguments = call["function"]["arguments"];
    message.tool_calls.push_back(
        {std::string(call["id"].text("")), std::string(call["function"]["name"].text()),
         arguments.is(Field::Kind::object) ? arguments.dump() : std::string(arguments.text(""))});
  }
  return message;
}

Conversation read_conversation(const Call& call) {
  std::vector<Message> messages;
  for (const Field& item : call.body["messages"].items()) messages.push_back(read_message(item));
  if (messages.empty()) call.body["messages"].fail_expecting("at least one message");
  Conversation conversation = open_conversation(call, std::move(messages), call.body["reasoning_effort"]);
  for (const Field& tool : call.body["tools"].items()) add_tool(conversation, tool["function"], "parameters");
  for (const Field& function : call.body["functions"].items()) add_tool(conversation, function, "parameters");
  return conversation;
}

class ChatReplies final : public OpenAiReplies {
 public:
  ChatReplies(const Call& call, Order order)
      : OpenAiReplies(call, std::move(order), "chatcmpl-", "chat.completion", "chat.completion.chunk") {}

 private:
  Json scores(std::span<const Token> tokens, std::span<const LogProbabilities> figures) const {
    return Json::object(
        {{"content", describe_scores(tokenizer(), tokens, figures, order().options.are_after_sampling)}});
  }

  Json whole_choice(const Choice& choice) const override {
    Json message = Json::object({{"role", "assistant"}, {"content", choice.text}});
    if (!choice.reasoning.empty()) message.add("reasoning_content", choice.reasoning);
    return Json::object(
        {{"message", message},
         {"logprobs", order().options.top_log_probabilities ? scores(choice.tokens, choice.scores) : Json()}});
  }

  Json empty_chunk() const override { return Json::object({{"delta", Json::object()}}); }

  std::string open(const Choice& choice) override {
    return chunk(choice, Json::object({{"delta", Json::object({{"role", "assistant"}, {"content", ""}})}}));
  }

  std::string piece(const Choice& choice, const ReplyPiece& piece) override {
    if (piece.text.empty() && piece.reasoning.empty() && !piece.log_probabilities) return "";
    Json delta = Json::object();
    if (!piece.reasoning.empty()) delta.add("reasoning_content", piece.reasoning);
    if (!piece.text.empty()) delta.add("content", piece.text);
    Json content = Json::object({{"delta", delta}});
    if (piece.log_probabilities) content.add("logprobs", scores({&piece.token, 1}, {&*piece.log_probabilities, 1}));
    return chunk(choice, std::move(content));
  }
};

}  // namespace

void chat_completions(const Call& call) {
  const Conversation conversation = read_conversation(call);
  const Field tool_choice = call.body.any_of({"tool_choice", "function_call"});
  refuse_tool_calls(conversation, call.body.any_of({"tools", "functions"}), tool_choice.dump() != R"("none")");
  if (tool_choice && conversation.tools.empty()) tool_choice.choice({"auto", "none"});
  for (const Field& modality : call.body["modalities"].items()) modality.choice({"text"});
  Order order = read_chat_order(call, conversation, call.body["messages"]);
  const Field top = call.body["top_logprobs"];
  if (call.body["logprobs"].boolean(false)) {
    order.options.top_log_probabilities =
        top.count(0, most_top_tokens).value_or(order.options.top_log_probabilities.value_or(0));
  } else if (top.count() > 0U) {
    top.refuse("it needs logprobs to be true");
  }
  Replies::start(std::make_shared<ChatReplies>(call, std::move(order)));
}

void count_chat_tokens(const Call& call) {
  const Prompt prompt = read_chat_prompt(call, read_conversation(call), call.body["messages"]);
  call.exchange->send_json(Json::object({{"input_tokens", prompt.tokens.size()}}));
}

void apply_template(const Call& call) {
  require_generation(call);
  call.exchange->send_json(
      Json::object({{"prompt", call.service.model().chat_template()->render(read_conversation(call)).text}}));
}

}  // namespace puna::server
