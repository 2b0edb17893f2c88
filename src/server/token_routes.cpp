#include "server/prompt_fields.h"
#include "server/reply_json.h"
#include "server/routes.h"
#include "text/unicode.h"

namespace puna::server {

void tokenize(const Call& call) {
  const LoadedModel& model = call.service.model();
  const EncodeOptions options{.add_special = call.body["add_special"].boolean(false),
                              .parse_special = call.body["parse_special"].boolean(true)};
  const bool with_pieces = call.body["with_pieces"].boolean(false);
  Json tokens = Json::array();
  const Field content = call.body["content"];
  for (const Token token : content ? read_mixed_tokens(content, model, options) : std::vector<Token>()) {
    const std::string_view bytes = model.tokenizer().bytes(token);
    tokens.push(with_pieces
                    ? Json::object({{"id", token}, {"piece", is_valid_utf8(bytes) ? Json(bytes) : byte_list(bytes)}})
                    : Json(token));
  }
  call.exchange->send_json(Json::object({{"tokens", tokens}}));
}

void detokenize(const Call& call) {
  const LoadedModel& model = call.service.model();
  std::vector<Token> tokens;
  for (const Field& item : call.body["tokens"].items()) tokens.push_back(read_token(item, model));
  // Clients join the texts of single tokens, so a leading space stays.
  const std::string text = model.tokenizer().decode(tokens, {.show_special = true, .continuation = true});
  call.exchange->send_json(Json::object({{"content", text}}));
}

}  // namespace puna::server
