#include "server/openai_replies.h"

#include "base/version.h"
#include "server/reply_json.h"

namespace puna::server {

Json OpenAiReplies::label(Json content, const Choice& choice, bool is_finished) const {
  const std::string_view reason = choice.is_unfinished() ? "length" : choice.calls.empty() ? "stop" : calls_key();
  return std::move(content.add({{"index", choice.index}, {"finish_reason", is_finished ? Json(reason) : Json()}}));
}

OpenAiReplies::OpenAiReplies(const Call& call, Order order, std::string_view id_prefix, std::string_view whole_kind,
                             std::string_view chunk_kind)
    : Replies(call, std::move(order)), id_prefix_(id_prefix), whole_kind_(whole_kind), chunk_kind_(chunk_kind) {}

Json OpenAiReplies::envelope(std::string_view kind, const Json& choices) const {
  return Json::object({{"id", id(id_prefix_)},
                       {"object", kind},
                       {"created", created()},
                       {"model", service().name()},
                       {"system_fingerprint", build_name()},
                       {"choices", choices}});
}

Json OpenAiReplies::usage() const {
  const Usage total = total_usage();
  return Json::object({{"prompt_tokens", total.input_tokens()},
                       {"completion_tokens", total.generated_tokens},
                       {"total_tokens", total.input_tokens() + total.generated_tokens},
                       {"prompt_tokens_details", Json::object({{"cached_tokens", total.cached_tokens}})}});
}

Json OpenAiReplies::whole() const {
  Json list = Json::array();
  for (const Choice& choice : choices()) list.push(label(whole_choice(choice), choice, true));
  return envelope(whole_kind_, list)
      .add({{"usage", usage()}, {"timings", describe_timings(choices().front().summary.usage)}});
}

std::string OpenAiReplies::chunk(const Choice& choice, Json content, bool is_last, Json::Members extra) const {
  Json data = envelope(chunk_kind_, Json::array({label(std::move(content), choice, is_last)}));
  if (is_last || order().times_each_token) data.add("timings", describe_timings(choice.summary.usage));
  return event(data.add(extra));
}

std::string OpenAiReplies::progress(const Choice& choice, const Json& figures) {
  return chunk(choice, empty_chunk(), false, {{"prompt_progress", figures}});
}

std::string OpenAiReplies::close() {
  const std::string done = "data: [DONE]\n\n";
  if (!order().shows_usage) return done;
  return event(envelope(chunk_kind_, Json::array())
                   .add({{"usage", usage()}, {"timings", describe_timings(choices().front().summary.usage)}})) +
         done;
}

}  // namespace puna::server
