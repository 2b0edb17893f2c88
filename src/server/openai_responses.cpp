#include "server/chat_fields.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

/// The reasoning, the text and the calls of one turn are separate items.
Message& assistant_turn(std::vector<Message>& messages) {
  if (messages.empty() || messages.back().role != Role::assistant) messages.push_back({.role = Role::assistant});
  return messages.back();
}

void read_item(const Field& item, std::vector<Message>& messages) {
  const Field type = item["type"];
  switch (type ? type.choice({"message", "reasoning", "function_call", "function_call_output"}) : 0) {
    case 0: {
      const auto role = static_cast<Role>(item["role"].choice({"system", "developer", "user", "assistant"}));
      if (!item["content"]) item["content"].fail_expecting("a string or a list of parts");
      (role == Role::assistant ? assistant_turn(messages) : messages.emplace_back(Message{.role = role})).content +=
          read_content(item["content"]);
      break;
    }
    case 1:
      assistant_turn(messages).reasoning += read_content(item.any_of({"content", "summary"}));
      break;
    case 2:
      assistant_turn(messages).tool_calls.push_back({std::string(item["call_id"].text()),
                                                     std::string(item["name"].text()),
                                                     std::string(item["arguments"].text(""))});
      break;
    default:
      messages.push_back({.role = Role::tool,
                          .content = read_content(item["output"]),
                          .tool_call_id = std::string(item["call_id"].text())});
  }
}

Conversation read_conversation(const Call& call) {
  for (const auto* key : {"previous_response_id", "conversation", "prompt"}) {
    if (call.body[key]) call.body[key].refuse("the server stores nothing; send the whole conversation as input");
  }
  std::vector<Message> messages;
  const Field input = call.body["input"];
  if (input.is(Field::Kind::text)) {
    messages.push_back({.content = std::string(input.text())});
  } else {
    for (const Field& item : input.items()) read_item(item, messages);
  }
  if (messages.empty()) input.fail_expecting("a string or at least one message");
  if (const std::string_view text = call.body["instructions"].text(""); !text.empty()) {
    messages.insert(messages.begin(), {.role = Role::system, .content = std::string(text)});
  }
  Conversation conversation = open_conversation(call, std::move(messages), call.body["reasoning"]["effort"]);
  // Tools that OpenAI would run itself, such as its web search, are passed over.
  for (const Field& tool : call.body["tools"].items()) {
    for (const Field& each : tool["type"].text() == "namespace" ? tool["tools"].items() : std::vector{tool}) {
      if (each["type"].text() == "function" || each["type"].text() == "custom")
        add_tool(conversation, each, "parameters");
    }
  }
  return conversation;
}

class ResponseReplies final : public Replies {
 public:
  using Replies::Replies;

 private:
  enum class Item : uint8_t { reasoning, message };

  const Choice& reply() const { return choices().front(); }
  std::string item_id(Item item) const { return id(item == Item::reasoning ? "rs_" : "msg_"); }
  const std::string& text_of(Item item) const { return item == Item::reasoning ? reply().reasoning : reply().text; }
  size_t place_of(Item item) const { return item == Item::message && !reply().reasoning.empty() ? 1 : 0; }
  static std::string_view kind_of(Item item) { return item == Item::reasoning ? "reasoning_text" : "output_text"; }

  Json describe_part(Item item, std::string_view text) const {
    Json part = Json::object({{"type", kind_of(item)}, {"text", text}});
    if (item == Item::message)
      part.add({{"annotations", Json::array()},
                {"logprobs", describe_scores(tokenizer(), reply().tokens, reply().scores, false)}});
    return part;
  }

  Json describe_item(Item item, bool is_done) const {
    Json result =
        Json::object({{"id", item_id(item)},
                      {"content", is_done ? Json::array({describe_part(item, text_of(item))}) : Json::array()}});
    if (item == Item::reasoning) return result.add({{"type", "reasoning"}, {"summary", Json::array()}});
    return result.add({{"type", "message"}, {"role", "assistant"}, {"status", is_done ? status() : "in_progress"}});
  }

  const char* status() const { return reply().is_unfinished() ? "incomplete" : "completed"; }

  Json describe_response(const char* state, const Json& output) const {
    return Json::object({{"id", id("resp_")},
                         {"object", "response"},
                         {"created_at", created()},
                         {"model", service().name()},
                         {"status", state},
                         {"output", output},

                         {"parallel_tool_calls", false},
                         {"tool_choice", "none"},
                         {"tools", Json::array()}});
  }

  Json whole() const override {
    Json output = Json::array();
    if (!reply().reasoning.empty()) output.push(describe_item(Item::reasoning, true));
    const Usage& usage = reply().summary.usage;
    return describe_response(status(), output.push(describe_item(Item::message, true)))
        .add(
            {{"error", nullptr},
             {"completed_at", unix_time()},
             {"incomplete_details", reply().is_unfinished() ? Json::object({{"reason", "max_output_tokens"}}) : Json()},
             {"usage",
              Json::object({{"input_tokens", usage.input_tokens()},
                            {"input_tokens_details",
                             Json::object({{"cached_tokens", usage.cached_tokens}, {"cache_write_tokens", 0}})},
                            {"output_tokens", usage.generated_tokens},
                            {"output_tokens_details", Json::object({{"reasoning_tokens", reply().reasoning_tokens}})},
                            {"total_tokens", usage.input_tokens() + usage.generated_tokens}})},
             {"timings", describe_timings(usage)}});
  }

  std::string emit(const std::string& type, Json::Members members) {
    return event(Json::object({{"type", "response." + type}, {"sequence_number", events_++}}).add(members),
                 "response." + type);
  }

  std::string emit_about(Item item, const std::string& type, std::string_view key, const Json& value,
                         const Json& scores = Json::array()) {
    return emit(type, {{"item_id", item_id(item)},
                       {"output_index", place_of(item)},
                       {"content_index", 0},
                       {key, value},
                       {"logprobs", scores}});
  }

  std::string close_item() {
    if (!open_) return "";
    std::string events = emit_about(*open_, fmt::format("{}.done", kind_of(*open_)), "text", text_of(*open_));
    events += emit_about(*open_, "content_part.done", "part", describe_part(*open_, text_of(*open_)));
    return events +
           emit("output_item.done", {{"output_index", place_of(*open_)}, {"item", describe_item(*open_, true)}});
  }

  std::string open_item(Item item) {
    if (open_ == item) return "";
    std::string events = close_item();
    open_ = item;
    events += emit("output_item.added", {{"output_index", place_of(item)}, {"item", describe_item(item, false)}});
    return events + emit_about(item, "content_part.added", "part", describe_part(item, ""));
  }

  std::string open(const Choice& /*choice*/) override {
    const Json response = describe_response("in_progress", Json::array());
    const std::string created = emit("created", {{"response", response}});
    return created + emit("in_progress", {{"response", response}});
  }

  std::string progress(const Choice& /*choice*/, const Json& figures) override {
    return emit("in_progress",
                {{"response", describe_response("in_progress", Json::array())}, {"prompt_progress", figures}});
  }

  std::string piece(const Choice& /*choice*/, const ReplyPiece& piece) override {
    std::string events;
    for (const auto& [item, text] :
         {std::pair(Item::reasoning, piece.reasoning), std::pair(Item::message, piece.text)}) {
      if (text.empty()) continue;
      events += open_item(item);
      const auto scores =
          piece.log_probabilities ? std::span(&*piece.log_probabilities, 1) : std::span<const LogProbabilities>();
      events += emit_about(item, fmt::format("{}.delta", kind_of(item)), "delta", text,
                           describe_scores(tokenizer(), {&piece.token, 1}, scores, false));
    }
    return events;
  }

  std::string finish(const Choice& /*choice*/) override {
    std::string events = open_item(Item::message);
    events += close_item();
    return events + emit(status(), {{"response", whole()}});
  }

  std::string fail_stream(const ApiError& error) override {
    const Json cause =
        Json::object({{"code", error.status < 500 ? "invalid_prompt" : "server_error"}, {"message", error.what()}});
    return emit("failed", {{"response", describe_response("failed", Json::array()).add("error", cause)}});
  }

  std::optional<Item> open_;
  size_t events_ = 0;
};

}  // namespace

void responses(const Call& call) {
  const Conversation conversation = read_conversation(call);
  const Field tool_choice = call.body["tool_choice"];
  refuse_tool_calls(conversation, call.body["tools"], tool_choice.dump() != R"("none")");
  if (tool_choice && conversation.tools.empty()) tool_choice.choice({"auto", "none"});
  require_plain_text(call.body["text"]["format"]);
  if (call.body["background"].boolean(false))
    call.body["background"].refuse("the server stores nothing; stream the response instead");
  if (call.body["truncation"]) call.body["truncation"].choice({"disabled"});
  Order order = read_chat_order(call, conversation, call.body["input"]);
  keep_to_one_reply(call, order);
  if (const auto top = call.body["top_logprobs"].count(0, most_top_tokens); top > 0U)
    order.options.top_log_probabilities = top;
  for (const Field& wanted : call.body["include"].items()) {
    if (wanted.text() == "message.output_text.logprobs" && !order.options.top_log_probabilities)
      order.options.top_log_probabilities = 0;
  }
  order.keeps_scores = true;
  Replies::start(std::make_shared<ResponseReplies>(call, std::move(order)));
}

void count_response_tokens(const Call& call) {
  const Prompt prompt = read_chat_prompt(call, read_conversation(call), call.body["input"]);
  call.exchange->send_json(Json::object({{"object", "response.input_tokens"}, {"input_tokens", prompt.tokens.size()}}));
}

}  // namespace puna::server
