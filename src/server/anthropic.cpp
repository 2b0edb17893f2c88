#include "server/chat_fields.h"
#include "server/content_reader.h"
#include "server/reply_fields.h"
#include "server/routes.h"

namespace puna::server {
namespace {

/// Clients send a thinking block back only if it has a signature. Nothing here checks it.
constexpr std::string_view signature = "puna";

void append_line(std::string& text, std::string_view line) { text.append(text.empty() ? "" : "\n").append(line); }

std::string read_system(const Field& field) {
  std::string system;
  for (const Field& part : field.is(Field::Kind::array) ? field.items() : std::vector{field}) {
    std::string_view text = part.is(Field::Kind::object) ? part["text"].text() : part.text("");
    // This line differs in each request, so it would leave nothing after it to be found in the cache.
    if (text.starts_with("x-anthropic-billing-header:"))
      text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
    if (!text.empty()) append_line(system, text);
  }
  return system;
}

/// Each result of a tool becomes a message of its own.
void read_message(const Field& field, ContentReader& reader, std::vector<Message>& messages) {
  constexpr std::array roles = {Role::user, Role::assistant, Role::system};
  Message message{.role = roles.at(field["role"].choice({"user", "assistant", "system"}))};
  const Field content = field["content"];
  const size_t before = messages.size();
  if (!content.is(Field::Kind::array)) message.content = content.text();
  for (const Field& block : content.is(Field::Kind::array) ? content.items() : std::vector<Field>()) {
    const std::string_view type = block["type"].text();
    if (type == "thinking") {
      append_line(message.reasoning, block["thinking"].text());
    } else if (type == "tool_use") {
      message.tool_calls.push_back({std::string(block["id"].text()), std::string(block["name"].text()),
                                    block["input"] ? block["input"].dump() : ""});
    } else if (type == "tool_result") {
      messages.push_back({.role = Role::tool, .tool_call_id = std::string(block["tool_use_id"].text())});
      reader.add_content(messages.back(), block["content"]);
    } else if (type != "redacted_thinking") {
      reader.add_part(message, block);
    }
  }
  if (messages.size() == before || !message.content.empty() || !message.images.empty())
    messages.push_back(std::move(message));
}

Conversation read_conversation(const Call& call) {
  std::vector<Message> messages;
  ContentReader reader(call.service);
  for (const Field& item : call.body["messages"].items()) read_message(item, reader, messages);
  if (messages.empty()) call.body["messages"].fail_expecting("at least one message");
  if (std::string system = read_system(call.body["system"]); !system.empty()) {
    messages.insert(messages.begin(), {.role = Role::system, .content = std::move(system)});
  }
  Conversation conversation = open_conversation(call, std::move(messages), call.body["output_config"]["effort"]);
  if (const Field thinking = call.body["thinking"])
    conversation.enable_thinking = thinking["type"].choice({"disabled", "enabled", "adaptive"}) > 0;
  // Tools that Anthropic would run itself, such as its web search, are passed over.
  for (const Field& tool : call.body["tools"].items()) {
    if (tool["input_schema"] || tool["type"].text("custom") == "custom") add_tool(conversation, tool, "input_schema");
  }
  read_tool_choice(conversation, call.body);
  return conversation;
}

class MessageReplies final : public Replies {
 public:
  using Replies::Replies;

 private:
  enum class Block : uint8_t { thinking, text, call };

  const Choice& reply() const { return choices().front(); }

  static Json describe_block(Block block, std::string_view text) {
    if (block == Block::text) return Json::object({{"type", "text"}, {"text", text}});
    return Json::object({{"type", "thinking"}, {"thinking", text}, {"signature", text.empty() ? "" : signature}});
  }

  Json describe_call(const CallPiece& call, const std::string& input) const {
    return Json::object({{"type", "tool_use"},
                         {"id", call_id("toolu_", reply(), call)},
                         {"name", call.name},
                         {"input", Json::verbatim(input)}});
  }

  Json usage() const {
    const Usage& usage = reply().summary.usage;
    return Json::object({{"input_tokens", usage.prompt_tokens},
                         {"cache_read_input_tokens", usage.cached_tokens},
                         {"output_tokens", usage.generated_tokens}});
  }

  Json& add_ending(Json& target) const {
    constexpr std::array reasons = {"end_turn", "stop_sequence", "max_tokens", "model_context_window_exceeded"};
    const ReplySummary& summary = reply().summary;
    const bool is_over = summary.reason != StopReason::cancelled;
    return target.add(
        {{"stop_reason", reply().waits_for_tools() ? "tool_use"
                         : is_over                 ? Json(reasons.at(static_cast<size_t>(summary.reason)))
                                                   : Json()},
         {"stop_sequence", summary.reason == StopReason::stop_string ? Json(summary.stop_string) : Json()}});
  }

  Json whole() const override {
    Json content = Json::array();
    if (!reply().reasoning.empty()) content.push(describe_block(Block::thinking, reply().reasoning));
    if (!reply().text.empty()) content.push(describe_block(Block::text, reply().text));
    for (const CallPiece& call : reply().calls) content.push(describe_call(call, call.arguments));
    Json message = Json::object({{"id", id("msg_")},
                                 {"type", "message"},
                                 {"role", "assistant"},
                                 {"model", service().name()},
                                 {"content", content},
                                 {"usage", usage()}});
    return add_ending(message);
  }

  static std::string emit(std::string_view type, Json::Members members) {
    return event(Json::object({{"type", type}}).add(members), type);
  }

  std::string emit_delta(std::string_view kind, std::string_view text) const {
    const std::string_view key = kind == "input_json" ? "partial_json" : kind;
    return emit(
        "content_block_delta",
        {{"index", blocks_ - 1}, {"delta", Json::object({{"type", fmt::format("{}_delta", kind)}, {key, text}})}});
  }

  std::string close_block() const {
    if (!open_) return "";
    return (open_ == Block::thinking ? emit_delta("signature", signature) : "") +
           emit("content_block_stop", {{"index", blocks_ - 1}});
  }

  std::string open_block(Block block, const Json& start) {
    const std::string closing = close_block();
    open_ = block;
    return closing + emit("content_block_start", {{"index", blocks_++}, {"content_block", start}});
  }

  std::string write(Block block, const std::string& text) {
    if (text.empty()) return "";
    const std::string opening = open_ == block ? "" : open_block(block, describe_block(block, ""));
    return opening + emit_delta(block == Block::text ? "text" : "thinking", text);
  }

  std::string open(const Choice& /*choice*/) override { return emit("message_start", {{"message", whole()}}); }
  std::string progress(const Choice& /*choice*/, const Json& figures) override {
    return emit("ping", {{"prompt_progress", figures}});
  }

  std::string piece(const Choice& /*choice*/, const ReplyPiece& piece) override {
    std::string events = write(Block::thinking, piece.reasoning);
    events += write(Block::text, piece.text);
    for (const CallPiece& call : piece.calls) {
      if (!call.name.empty()) events += open_block(Block::call, describe_call(call, "{}"));
      if (!call.arguments.empty()) events += emit_delta("input_json", call.arguments);
    }
    return events;
  }

  std::string finish(const Choice& /*choice*/) override {
    Json delta = Json::object();
    return close_block() + emit("message_delta", {{"delta", add_ending(delta)}, {"usage", usage()}}) +
           emit("message_stop", {});
  }

  std::optional<Block> open_;
  size_t blocks_ = 0;
};

}  // namespace

void messages(const Call& call) {
  const Conversation conversation = read_conversation(call);
  Order order = read_chat_order(call, conversation, call.body["messages"]);
  keep_to_one_reply(call, order);
  Replies::start(std::make_shared<MessageReplies>(call, std::move(order)));
}

void count_message_tokens(const Call& call) {
  const Prompt prompt = read_chat_prompt(call, read_conversation(call), call.body["messages"]);
  call.exchange->send_json(Json::object({{"input_tokens", prompt.tokens.size()}}));
}

}  // namespace puna::server
