#include <algorithm>
#include <utility>

#include "options/values.h"
#include "runtime/prompts.h"
#include "server/chat_fields.h"
#include "server/content_reader.h"
#include "server/ollama.h"
#include "server/prompt_fields.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

using Clock = std::chrono::steady_clock;

/// /api/chat has a message where /api/generate has a response.
enum class Form : uint8_t { message, response };

struct Content {
  std::string text;
  std::string thinking;
  Json calls = Json::array();
  bool has_calls = false;
};

Json describe(std::string_view model, Form form, const Content& content, bool is_done) {
  Json line = Json::object({{"model", model}, {"created_at", format_time(std::chrono::system_clock::now())}});
  Json message = Json::object({{"role", "assistant"}, {"content", content.text}});
  if (form == Form::response) line.add("response", content.text);
  if (!content.thinking.empty()) (form == Form::message ? message : line).add("thinking", content.thinking);
  if (content.has_calls) message.add("tool_calls", content.calls);
  if (form == Form::message) line.add("message", message);
  return line.add("done", is_done);
}

/// The name as the client spelt it, by which some match their answers.
std::string name_for_answer(const Field& body, std::string_view own) { return std::string(body["model"].text(own)); }

class OllamaReplies final : public Replies {
 public:
  OllamaReplies(const Call& call, Order order, Form form, Seconds load_time)
      : Replies(call, std::move(order)),
        form_(form),
        name_(name_for_answer(call.body, call.service.name())),
        arrival_(call.arrival),
        load_time_(load_time) {}

 private:
  /// Arguments are an object here, so a call can be sent only whole. One that cannot be parsed stays text.
  void add_call(Content& content, const Choice& choice, const CallPiece& call) const {
    try {
      const JsonDocument arguments(call.arguments, "the arguments");
      const Json function = Json::object(
          {{"index", call.index}, {"name", call.name}, {"arguments", Json::verbatim(arguments.root().dump())}});
      content.calls.push(Json::object({{"id", call_id("call_", choice, call)}, {"function", function}}));
      content.has_calls = true;
    } catch (const Error&) {
      content.text += call.name + call.arguments;
    }
  }

  Json describe_end(const Choice& choice, const Content& content) const {
    const Usage& usage = choice.summary.usage;
    Json end = describe(name_, form_, content, true);
    if (form_ == Form::response && choice.prompt->images.empty()) {
      Json context = Json::array_of(choice.prompt->tokens);
      for (const Token token : choice.tokens) context.push(token);
      end.add("context", context);
    }
    return end.add({{"done_reason", choice.is_unfinished() ? "length" : "stop"},
                    {"total_duration", nanoseconds(Clock::now() - arrival_)},
                    {"load_duration", nanoseconds(load_time_)},
                    {"prompt_eval_count", usage.input_tokens()},
                    {"prompt_eval_duration", nanoseconds(usage.prompt_time)},
                    {"eval_count", usage.generated_tokens},
                    // Clients divide by it.
                    {"eval_duration", std::max<int64_t>(nanoseconds(usage.generation_time), 1)}});
  }

  Json whole() const override {
    const Choice& choice = choices().front();
    Content content{choice.text, choice.reasoning};
    for (const CallPiece& call : choice.calls) add_call(content, choice, call);
    Json result = describe_end(choice, content);
    if (!choice.scores.empty())
      result.add("logprobs", describe_scores(tokenizer(), choice.tokens, choice.scores, false));
    return result;
  }

  std::string piece(const Choice& choice, const ReplyPiece& piece) override {
    Content content{piece.text, piece.reasoning};
    for (const CallPiece& part : piece.calls) {
      if (part.ending == CallPiece::Ending::broken) content.text += part.text;
      if (part.ending == CallPiece::Ending::whole)
        add_call(content, choice,
                 *std::ranges::find(choice.calls.rbegin(), choice.calls.rend(), part.index, &CallPiece::index));
    }
    if (content.text.empty() && content.thinking.empty() && !content.has_calls && !piece.log_probabilities) return "";
    Json line = describe(name_, form_, content, false);
    if (piece.log_probabilities)
      line.add("logprobs", describe_scores(tokenizer(), {&piece.token, 1}, {&*piece.log_probabilities, 1}, false));
    return line.text() + '\n';
  }

  std::string finish(const Choice& choice) override { return describe_end(choice, {}).text() + '\n'; }

  Form form_;
  std::string name_;
  Clock::time_point arrival_;
  Seconds load_time_;
};

Message read_content(Role role, const Field& text, const Field& images, ContentReader& reader) {
  Message message{.role = role};
  for (const Field& image : images.items()) reader.add_image(message, image);
  message.content = text.text("");
  return message;
}

/// A result names its tool at most, so it answers the first open call that it could.
std::string find_answered_call(std::vector<ToolCall>& open_calls, const Field& result) {
  const std::string_view id = result["tool_call_id"].text("");
  const std::string_view name = result["tool_name"].text("");
  const auto call = std::ranges::find_if(
      open_calls, [&](const ToolCall& each) { return id.empty() ? name.empty() || each.name == name : each.id == id; });
  if (call == open_calls.end()) return std::string(id);
  std::string found = call->id;
  open_calls.erase(call);
  return found;
}

Role read_role(const Field& field) {
  try {
    return static_cast<Role>(parse_choice(field.text(), {"system", "developer", "user", "assistant", "tool"}));
  } catch (const UsageError& error) {
    field.refuse(error.what());
  }
}

std::vector<Message> read_messages(const Call& call) {
  std::vector<Message> messages;
  std::vector<ToolCall> open_calls;
  ContentReader reader(call.service);
  for (const Field& field : call.body["messages"].items()) {
    const Role role = read_role(field["role"]);
    Message& message = messages.emplace_back(read_content(role, field["content"], field["images"], reader));
    message.reasoning = field["thinking"].text("");
    for (const Field& item : field["tool_calls"].items(most_tools)) {
      const Field arguments = item["function"]["arguments"];
      const std::string id = fmt::format("call_{}_{}", messages.size(), message.tool_calls.size());
      message.tool_calls.push_back(
          {std::string(item["id"].text(id)), std::string(item["function"]["name"].text()),
           arguments.is(Field::Kind::object) ? arguments.dump() : std::string(arguments.text(""))});
    }
    if (role == Role::assistant) open_calls = message.tool_calls;
    if (role == Role::tool) message.tool_call_id = find_answered_call(open_calls, field);
  }
  return messages;
}

Conversation open_with_thinking(const Call& call, std::vector<Message> messages) {
  const Field think = call.body["think"];
  Conversation conversation =
      open_conversation(call, std::move(messages), think.is(Field::Kind::text) ? think : Field());
  if (think && !think.is(Field::Kind::text)) conversation.enable_thinking = think.boolean();
  return conversation;
}

void start(const Call& call, Order order, Form form, Seconds load_time) {
  const Field options = call.body["options"];
  keep_to_one_reply(call, order);
  read_sampling(options, call.service.model(), order.options);
  if (const Field most = options["num_predict"]; most.number(0) > 0) order.options.most_tokens = most.count();
  if (call.body["logprobs"].boolean(false))
    order.options.top_log_probabilities = call.body["top_logprobs"].count(0, most_top_tokens).value_or(0);
  order.streams = call.body["stream"].boolean(true);
  Replies::start(std::make_shared<OllamaReplies>(call, std::move(order), form, load_time));
}

void chat(const Call& call) {
  const Seconds load_time = Clock::now() - call.arrival;
  Conversation conversation = open_with_thinking(call, read_messages(call));
  for (const Field& tool : call.body["tools"].items()) add_tool(conversation, tool["function"], "parameters");
  start(call, read_chat_order(call, conversation, call.body["messages"]), Form::message, load_time);
}

Order read_generation(const Call& call) {
  const Field& body = call.body;
  const LoadedModel& model = call.service.model();
  const Field source = body["prompt"];
  require_generation(call);
  if (!body["template"].text("").empty())
    body["template"].refuse("templates here are Jinja; use --chat-template, or raw");
  if (const Field suffix = body["suffix"]; !suffix.text("").empty()) {
    if (!can_infill(model)) suffix.refuse("the model has no tokens for filling in the middle of a file");
    const Infill gap{.prefix = std::string(source.text("")),
                     .suffix = std::string(suffix.text()),
                     .is_suffix_first = call.service.options().is_suffix_first};
    return read_order(call, {infill_prompt(model, gap)}, source);
  }
  ContentReader reader(call.service);
  std::vector<Message> messages = {read_content(Role::user, source, body["images"], reader)};
  const std::string system(body["system"].text(""));
  const bool is_raw = body["raw"].boolean(false);
  if (is_raw && !system.empty()) body["system"].refuse("a raw prompt has no place for it");
  // A base model continues the text, as it does in Ollama.
  if (is_raw || (system.empty() && model.has_stand_in_template())) {
    ImageFiles images;
    for (const Attachment& attachment : messages.front().images) images.push_back(attachment.image);
    return read_order(call, {text_prompt(model, messages.front().content, images)}, source);
  }
  if (!system.empty()) messages.insert(messages.begin(), {.role = Role::system, .content = system});
  return read_chat_order(call, open_with_thinking(call, std::move(messages)), source);
}

/// The tokens of the earlier turns, as their answer gave them.
void add_context(Prompt& prompt, const Field& context, const LoadedModel& model) {
  std::vector<Token> earlier;
  for (const Field& item : context.items()) earlier.push_back(read_token(item, model));
  if (earlier.empty()) return;
  if (!prompt.images.empty()) context.refuse("it cannot be used with images; use /api/chat");
  if (!prompt.tokens.empty() && prompt.tokens.front() == model.tokenizer().special().bos &&
      !model.tokenizer().special().prefix.empty())
    prompt.tokens.erase(prompt.tokens.begin());
  prompt.tokens.insert(prompt.tokens.begin(), earlier.begin(), earlier.end());
  prompt.snapshot_at.reset();
}

void generate(const Call& call) {
  const Seconds load_time = Clock::now() - call.arrival;
  Order order = read_generation(call);
  add_context(order.prompts.front(), call.body["context"], call.service.model());
  start(call, std::move(order), Form::response, load_time);
}

/// A request with nothing to answer loads its model, or with a `keep_alive` of 0 unloads it.
void load_or_unload(Visit visit, const Field& body, Form form) {
  const ModelPool::Model model = is_kept_no_time(body) ? named_model(visit, body) : ollama_model(visit, body);
  const auto answer = [exchange = visit.exchange, form,
                       name = name_for_answer(body, model->name())](const char* reason) {
    exchange->send({.body = describe(name, form, {}, true).add("done_reason", reason).text() + '\n'});
  };
  if (is_kept_no_time(body)) {
    visit.host.pool.unload(model);
    return answer("unload");
  }
  visit.need = Need::any;
  with_model(visit, body, model, [answer](const Call& /*call*/) { answer("load"); });
}

}  // namespace

void ollama_chat(const Visit& visit, const Field& body) {
  if (body["messages"].items().empty()) return load_or_unload(visit, body, Form::message);
  with_model(visit, body, ollama_model(visit, body), chat);
}

void ollama_generate(const Visit& visit, const Field& body) {
  if (body["prompt"].text("").empty() && body["suffix"].text("").empty() && body["images"].items().empty())
    return load_or_unload(visit, body, Form::response);
  with_model(visit, body, ollama_model(visit, body), generate);
}

}  // namespace puna::server
