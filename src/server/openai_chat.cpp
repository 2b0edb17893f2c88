#include "server/chat_fields.h"
#include "server/content_reader.h"
#include "server/openai_replies.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

Message read_message(const Field& field, ContentReader& reader) {
  // The last is the old name of a tool's role.
  const size_t role = field["role"].choice({"system", "developer", "user", "assistant", "tool", "function"});
  Message message{.role = std::min(static_cast<Role>(role), Role::tool)};
  const Field content = field["content"];
  if (!content && message.role != Role::assistant) content.fail_expecting("a string or a list of parts");
  reader.add_content(message, content);
  message.reasoning = field.any_of({"reasoning_content", "reasoning"}).text("");
  message.tool_call_id = field["tool_call_id"].text("");
  const auto add_call = [&](std::string_view id, const Field& function) {
    const Field arguments = function["arguments"];
    message.tool_calls.push_back(
        {std::string(id), std::string(function["name"].text()),
         arguments.is(Field::Kind::object) ? arguments.dump() : std::string(arguments.text(""))});
  };
  for (const Field& call : field["tool_calls"].items()) add_call(call["id"].text(""), call["function"]);
  if (const Field old_form = field["function_call"]) add_call("", old_form);
  return message;
}

Conversation read_conversation(const Call& call) {
  std::vector<Message> messages;
  ContentReader reader(call.service);
  for (const Field& item : call.body["messages"].items()) messages.push_back(read_message(item, reader));
  if (messages.empty()) call.body["messages"].fail_expecting("at least one message");
  Conversation conversation = open_conversation(call, std::move(messages), call.body["reasoning_effort"]);
  for (const Field& tool : call.body["tools"].items()) add_tool(conversation, tool["function"], "parameters");
  for (const Field& function : call.body["functions"].items()) add_tool(conversation, function, "parameters");
  read_tool_choice(conversation, call.body);
  return conversation;
}

class ChatReplies final : public OpenAiReplies {
 public:
  ChatReplies(const Call& call, Order order)
      : OpenAiReplies(call, std::move(order), "chatcmpl-", "chat.completion", "chat.completion.chunk"),
        is_old_form_(call.body["functions"] && !call.body["tools"]) {}

 private:
  Json scores(std::span<const Token> tokens, std::span<const LogProbabilities> figures) const {
    return Json::object(
        {{"content", describe_scores(tokenizer(), tokens, figures, order().options.are_after_sampling)}});
  }

  std::string_view calls_key() const override { return is_old_form_ ? "function_call" : "tool_calls"; }

  /// Whole calls, or pieces of them.
  void add_calls(Json& message, const Choice& choice, std::span<const CallPiece> calls) const {
    Json list = Json::array();
    for (const CallPiece& call : calls) {
      Json function = Json::object();
      Json entry = order().streams ? Json::object({{"index", call.index}}) : Json::object();
      if (!call.name.empty()) {
        function.add("name", call.name);
        entry.add({{"id", call_id("call_", choice, call)}, {"type", "function"}});
      }
      function.add("arguments", call.arguments);
      list = is_old_form_ ? function : list.push(entry.add("function", function));
    }
    if (!calls.empty()) message.add(calls_key(), list);
  }

  Json whole_choice(const Choice& choice) const override {
    const bool only_calls = choice.text.empty() && !choice.calls.empty();
    Json message = Json::object({{"role", "assistant"}, {"content", only_calls ? Json() : Json(choice.text)}});
    add_calls(message, choice, choice.calls);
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
    if (piece.text.empty() && piece.reasoning.empty() && piece.calls.empty() && !piece.log_probabilities) return "";
    Json delta = Json::object();
    if (!piece.reasoning.empty()) delta.add("reasoning_content", piece.reasoning);
    if (!piece.text.empty()) delta.add("content", piece.text);
    add_calls(delta, choice, piece.calls);
    Json content = Json::object({{"delta", delta}});
    if (piece.log_probabilities) content.add("logprobs", scores({&piece.token, 1}, {&*piece.log_probabilities, 1}));
    return chunk(choice, std::move(content));
  }

  bool is_old_form_;
};

}  // namespace

void chat_completions(const Call& call) {
  const Conversation conversation = read_conversation(call);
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
