#include <algorithm>
#include <set>

#include "runtime/prompts.h"
#include "server/openai_replies.h"
#include "server/prompt_fields.h"
#include "server/reply_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"
#include "text/unicode.h"

namespace puna::server {
namespace {

/// The columns of OpenAI's older form of log-probabilities. Offsets count characters.
class ScoreTable {
 public:
  /// Null for the first token of a prompt.
  void add(const Tokenizer& tokenizer, Token token, const LogProbabilities* scores, size_t& offset) {
    const std::string_view bytes = tokenizer.bytes(token);
    tokens_.push(spell(bytes));
    offsets_.push(offset);
    offset += static_cast<size_t>(std::ranges::count_if(bytes, [](char byte) { return (byte & 0xc0) != 0x80; }));
    chosen_.push(scores != nullptr ? Json(scores->chosen) : Json());
    Json top = scores != nullptr ? Json::object() : Json();
    std::set<std::string> seen;
    for (size_t index = 0; scores != nullptr && index < scores->top.size(); ++index) {
      const std::string name = spell(tokenizer.bytes(scores->top[index].token));
      if (seen.insert(name).second) top.add(name, scores->top[index].log_probability);
    }
    top_.push(top);
  }

  Json json() const {
    return Json::object(
        {{"tokens", tokens_}, {"token_logprobs", chosen_}, {"top_logprobs", top_}, {"text_offset", offsets_}});
  }

 private:
  static std::string spell(std::string_view bytes) {
    if (is_valid_utf8(bytes)) return std::string(bytes);
    std::string name = "bytes:";
    for (const char byte : bytes) name += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    return name;
  }

  Json tokens_ = Json::array();
  Json chosen_ = Json::array();
  Json top_ = Json::array();
  Json offsets_ = Json::array();
};

class TextReplies final : public OpenAiReplies {
 public:
  /// `echoes` has the text of each prompt, or is empty.
  TextReplies(const Call& call, Order order, std::vector<std::string> echoes)
      : OpenAiReplies(call, std::move(order), "cmpl-", "text_completion", "text_completion"),
        echoes_(std::move(echoes)),
        cursors_(choices().size()) {}

 private:
  struct Cursor {
    bool has_begun = false;
    size_t offset = 0;
  };

  /// The next part of a choice. The first comes after the prompt, if that is echoed.
  Json describe(const Choice& choice, Cursor& cursor, const std::string& text, std::span<const Token> tokens,
                std::span<const LogProbabilities> scores) const {
    const bool echoes = !std::exchange(cursor.has_begun, true) && !echoes_.empty();
    Json content = Json::object({{"text", echoes ? echoes_[choice.index / order().choices_each] + text : text}});
    if (!order().options.top_log_probabilities) return content.add("logprobs", nullptr);
    ScoreTable table;
    for (size_t index = 0; echoes && index < choice.prompt->tokens.size(); ++index) {
      table.add(tokenizer(), choice.prompt->tokens[index], index == 0 ? nullptr : &choice.prompt_scores.at(index - 1),
                cursor.offset);
    }
    for (size_t index = 0; index < scores.size(); ++index)
      table.add(tokenizer(), tokens[index], &scores[index], cursor.offset);
    // llama-server gives the form of a chat here, so its clients find that too.
    return content.add("logprobs", table.json().add("content", describe_scores(tokenizer(), tokens, scores,
                                                                               order().options.are_after_sampling)));
  }

  Json whole_choice(const Choice& choice) const override {
    Cursor cursor;
    return describe(choice, cursor, choice.text, choice.tokens, choice.scores);
  }

  Json empty_chunk() const override { return Json::object({{"text", ""}, {"logprobs", nullptr}}); }

  std::string piece(const Choice& choice, const ReplyPiece& piece) override {
    const auto scores =
        piece.log_probabilities ? std::span(&*piece.log_probabilities, 1) : std::span<const LogProbabilities>();
    return chunk(choice, describe(choice, cursors_[choice.index], piece.text, {&piece.token, 1}, scores));
  }

  std::string finish(const Choice& choice) override {
    Cursor& cursor = cursors_[choice.index];
    return chunk(choice, cursor.has_begun ? empty_chunk() : describe(choice, cursor, "", {}, {}), true);
  }

  std::vector<std::string> echoes_;
  std::vector<Cursor> cursors_;  // by choice
};

std::vector<Prompt> read_prompts_or_gap(const Call& call) {
  const LoadedModel& model = call.service.model();
  const Field suffix = call.body["suffix"];
  if (suffix.text("").empty()) return read_prompts(call.body["prompt"], model);
  if (!can_infill(model)) suffix.refuse("the model has no tokens for filling in the middle of a file");
  if (call.body["echo"].boolean(false)) suffix.refuse("it cannot be used with echo");
  return {infill_prompt(model, {.prefix = std::string(call.body["prompt"].text()),
                                .suffix = std::string(suffix.text()),
                                .is_suffix_first = call.service.options().is_suffix_first})};
}

}  // namespace

void completions(const Call& call) {
  const Field source = call.body["prompt"];
  Order order = read_order(call, read_prompts_or_gap(call), source);
  if (const Field best = call.body["best_of"]; best.count() > order.choices_each)
    best.refuse("it is not supported; ask for n choices with logprobs");
  const Field top = call.body["logprobs"];
  if (top && top.dump() != "false")
    order.options.top_log_probabilities = top.is(Field::Kind::boolean) ? 0 : top.count(0, most_top_tokens);
  std::vector<std::string> echoes;
  if (call.body["echo"].boolean(false)) {
    order.options.scores_prompt = order.options.top_log_probabilities.has_value();
    for (const Field& input : split_inputs(source, most_choices)) {
      const std::vector<Token>& tokens = order.prompts[echoes.size()].tokens;
      echoes.push_back(input.is(Field::Kind::text)
                           ? std::string(input.text())
                           : call.service.model().tokenizer().decode(tokens, {.show_special = true}));
    }
  }
  Replies::start(std::make_shared<TextReplies>(call, std::move(order), std::move(echoes)));
}

}  // namespace puna::server
