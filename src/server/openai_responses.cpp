#include "server/chat_fields.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/response_input.h"
#include "server/routes.h"

namespace puna::server {
namespace {

class ResponseReplies final : public Replies {
 public:
  ResponseReplies(const Call& call, Order order, ResponseInput input)
      : Replies(call, std::move(order)),
        tools_(std::move(input.tools)),
        takes_parallel_calls_(input.conversation.takes_parallel_calls),
        tool_choice_(call.body["tool_choice"] ? Json::verbatim(call.body["tool_choice"].dump()) : "auto"),
        tool_list_(call.body["tools"] ? Json::verbatim(call.body["tools"].dump()) : Json::array()) {}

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

  bool has_message() const { return !reply().text.empty() || reply().calls.empty(); }
  size_t place_of(const CallPiece& call) const {
    return place_of(Item::message) + (has_message() ? 1 : 0) + call.index;
  }
  bool takes_text(const CallPiece& call) const { return tools_.at(call.name).takes_text; }

  /// A custom tool's input is known only when its call is whole.
  std::string payload_of(const CallPiece& call) const {
    if (!takes_text(call)) return call.arguments;
    if (call.ending != CallPiece::Ending::whole) return "";
    const JsonDocument arguments(call.arguments, "the call");
    return arguments.root()["input"].is(Field::Kind::text) ? std::string(arguments.root()["input"].text()) : "";
  }

  Json describe_call(const CallPiece& call, bool is_done) const {
    const ResponseTool& tool = tools_.at(call.name);
    const bool is_whole = call.ending == CallPiece::Ending::whole;
    Json item = Json::object({{"id", call_id("fc_", reply(), call)},
                              {"type", tool.takes_text ? "custom_tool_call" : "function_call"},
                              {"status", !is_done   ? "in_progress"
                                         : is_whole ? "completed"
                                                    : "incomplete"},
                              {"call_id", call_id("call_", reply(), call)},
                              {"name", tool.name},
                              {tool.takes_text ? "input" : "arguments", is_done ? payload_of(call) : ""}});
    return tool.space.empty() ? item : item.add("namespace", tool.space);
  }

  const char* status() const { return reply().is_unfinished() ? "incomplete" : "completed"; }

  Json describe_response(const char* state, const Json& output) const {
    return Json::object({{"id", id("resp_")},
                         {"object", "response"},
                         {"created_at", created()},
                         {"model", service().name()},
                         {"status", state},
                         {"output", output},
                         {"parallel_tool_calls", takes_parallel_calls_},
                         {"tool_choice", tool_choice_},
                         {"tools", tool_list_}});
  }

  Json whole() const override {
    Json output = Json::array();
    if (!reply().reasoning.empty()) output.push(describe_item(Item::reasoning, true));
    if (has_message()) output.push(describe_item(Item::message, true));
    for (const CallPiece& call : reply().calls) output.push(describe_call(call, true));
    const Usage& usage = reply().summary.usage;
    return describe_response(status(), output)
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

  std::string write_call(const CallPiece& piece) {
    const CallPiece& call = reply().calls.at(piece.index);
    const std::string kind = takes_text(call) ? "custom_tool_call_input" : "function_call_arguments";
    const auto emit_text = [&](const std::string& type, std::string_view key, const std::string& text) {
      return emit(kind + type, {{"item_id", call_id("fc_", reply(), call)},
                                {"output_index", place_of(call)},
                                {"name", tools_.at(call.name).name},
                                {key, text}});
    };
    std::string events = close_item();
    open_.reset();
    if (!piece.name.empty())
      events += emit("output_item.added", {{"output_index", place_of(call)}, {"item", describe_call(call, false)}});
    const bool is_last = piece.ending != CallPiece::Ending::none;
    const std::string more = !takes_text(call) ? piece.arguments : is_last ? payload_of(call) : "";
    if (!more.empty()) events += emit_text(".delta", "delta", more);
    if (!is_last) return events;
    events += emit_text(".done", takes_text(call) ? "input" : "arguments", payload_of(call));
    return events + emit("output_item.done", {{"output_index", place_of(call)}, {"item", describe_call(call, true)}});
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
    for (const CallPiece& call : piece.calls) events += write_call(call);
    return events;
  }

  std::string finish(const Choice& /*choice*/) override {
    std::string events = reply().calls.empty() ? open_item(Item::message) : "";
    events += close_item();
    return events + emit(status(), {{"response", whole()}});
  }

  std::string fail_stream(const ApiError& error) override {
    const Json cause =
        Json::object({{"code", error.status < 500 ? "invalid_prompt" : "server_error"}, {"message", error.what()}});
    return emit("failed", {{"response", describe_response("failed", Json::array()).add("error", cause)}});
  }

  std::map<std::string, ResponseTool> tools_;
  bool takes_parallel_calls_;
  Json tool_choice_;
  Json tool_list_;
  std::optional<Item> open_;
  size_t events_ = 0;
};

}  // namespace

void responses(const Call& call) {
  ResponseInput input(call);
  if (call.body["background"].boolean(false))
    call.body["background"].refuse("the server stores nothing; stream the response instead");
  if (call.body["truncation"]) call.body["truncation"].choice({"disabled"});
  Order order = read_chat_order(call, input.conversation, call.body["input"]);
  keep_to_one_reply(call, order);
  if (const auto top = call.body["top_logprobs"].count(0, most_top_tokens); top > 0U)
    order.options.top_log_probabilities = top;
  for (const Field& wanted : call.body["include"].items()) {
    if (wanted.text() == "message.output_text.logprobs" && !order.options.top_log_probabilities)
      order.options.top_log_probabilities = 0;
  }
  order.keeps_scores = true;
  Replies::start(std::make_shared<ResponseReplies>(call, std::move(order), std::move(input)));
}

void count_response_tokens(const Call& call) {
  const Prompt prompt = read_chat_prompt(call, ResponseInput(call).conversation, call.body["input"]);
  call.exchange->send_json(Json::object({{"object", "response.input_tokens"}, {"input_tokens", prompt.tokens.size()}}));
}

}  // namespace puna::server
