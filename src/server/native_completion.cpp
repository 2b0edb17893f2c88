#include "base/strings.h"
#include "runtime/prompts.h"
#include "server/prompt_fields.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"

namespace puna::server {
namespace {

constexpr size_t most_response_fields = 64;

/// Only the members at these paths, such as "timings/prompt_n".
Json select(const Json& all, const std::vector<std::string>& paths) {
  const JsonDocument document(all.text(), "the answer");
  Json chosen = Json::object();
  for (const std::string& path : paths) {
    std::optional<Field> field = document.root();
    for (const std::string_view key : split(path, '/'))
      field = field && field->is(Field::Kind::object) ? std::optional((*field)[key]) : std::nullopt;
    if (field && *field) chosen.add(path, Json::verbatim(field->dump()));
  }
  return chosen;
}

class NativeReplies final : public Replies {
 public:
  NativeReplies(const Call& call, Order order)
      : Replies(call, std::move(order)), shows_tokens_(call.body["return_tokens"].boolean(false)) {
    for (const Field& path : call.body["response_fields"].items(most_response_fields)) paths_.emplace_back(path.text());
  }

 private:
  Json begin(const Choice& choice, std::string_view text, std::span<const Token> tokens, bool is_last) const {
    return Json::object({{"index", choice.index},
                         {"content", text},
                         {"tokens", Json::array_of(tokens)},
                         {"id_slot", is_last ? Json(choice.summary.end.slot) : Json(-1)},
                         {"stop", is_last},
                         {"tokens_predicted", choice.summary.usage.generated_tokens},
                         {"tokens_evaluated", choice.prompt->tokens.size()}});
  }

  void add_scores(Json& target, std::span<const Token> tokens, std::span<const LogProbabilities> scores) const {
    if (!scores.empty())
      target.add("completion_probabilities",
                 describe_scores(tokenizer(), tokens, scores, order().options.are_after_sampling));
  }

  Json describe_end(const Choice& choice) const {
    const ReplySummary& summary = choice.summary;
    const bool is_whole = !order().streams;
    ReplyOptions options = order().options;
    options.sampling.seed = summary.seed;
    Json result = begin(choice, is_whole ? choice.text : "",
                        is_whole && shows_tokens_ ? choice.tokens : std::vector<Token>(), true);
    result.add({{"model", service().name()},
                {"prompt", tokenizer().decode(choice.prompt->tokens, {.show_special = true})},
                {"generation_settings", describe_settings(options)},
                {"has_new_line", choice.text.find('\n') != std::string::npos},
                {"truncated", summary.reason == StopReason::context_full || summary.end.shifted_tokens > 0},
                {"stop_type", choice.is_unfinished()                    ? "limit"
                              : summary.reason == StopReason::end_token ? "eos"
                                                                        : "word"},
                {"stopping_word", summary.stop_string},
                {"tokens_cached", summary.usage.cached_tokens},
                {"timings", describe_timings(summary.usage)}});
    add_scores(result, choice.tokens, choice.scores);
    return paths_.empty() ? result : select(result, paths_);
  }

  Json whole() const override {
    if (choices().size() == 1) return describe_end(choices().front());
    Json list = Json::array();
    for (const Choice& choice : choices()) list.push(describe_end(choice));
    return list;
  }

  std::string progress(const Choice& choice, const Json& figures) override {
    return event(begin(choice, "", {}, false).add("prompt_progress", figures));
  }

  std::string piece(const Choice& choice, const ReplyPiece& piece) override {
    Json data = begin(choice, piece.text, {&piece.token, 1}, false);
    if (piece.log_probabilities) add_scores(data, {&piece.token, 1}, {&*piece.log_probabilities, 1});
    if (order().times_each_token) data.add("timings", describe_timings(piece.usage));
    return event(data);
  }

  std::string finish(const Choice& choice) override { return event(describe_end(choice)); }

  bool shows_tokens_;
  std::vector<std::string> paths_;
};

}  // namespace

void native_completion(const Call& call) {
  const Field source = call.body["prompt"];
  Replies::start(
      std::make_shared<NativeReplies>(call, read_order(call, read_prompts(source, call.service.model()), source)));
}

void infill(const Call& call) {
  const LoadedModel& model = call.service.model();
  if (!can_infill(model)) throw ApiError(501, "the model has no tokens for filling in the middle of a file");
  Infill gap{.prefix = std::string(call.body["input_prefix"].text()),
             .line = std::string(call.body["prompt"].text("")),
             .suffix = std::string(call.body["input_suffix"].text()),
             .is_suffix_first = call.service.options().is_suffix_first};
  for (const Field& file : call.body["input_extra"].items())
    gap.other_files.emplace_back(file["filename"].text("tmp"), file["text"].text());
  Replies::start(
      std::make_shared<NativeReplies>(call, read_order(call, {infill_prompt(model, gap)}, call.body["input_prefix"])));
}

}  // namespace puna::server
