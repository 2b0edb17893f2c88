#include "server/prompt_fields.h"

#include <algorithm>

#include "runtime/prompts.h"
#include "server/replies.h"

namespace puna::server {

Token read_token(const Field& field, const LoadedModel& model) {
  return static_cast<Token>(field.integer(0, static_cast<int64_t>(model.sampler_vocabulary().size) - 1));
}

std::vector<Field> split_inputs(const Field& field, size_t most) {
  if (field.is(Field::Kind::text)) return {field};
  const std::vector<Field> items = field.is(Field::Kind::array) ? field.items() : std::vector<Field>();
  if (items.empty()) field.fail_expecting("a string, token ids, or a list of either");
  if (std::ranges::any_of(items, [](const Field& item) { return item.is(Field::Kind::number); })) return {field};
  return field.items(most);
}

std::vector<Token> read_mixed_tokens(const Field& field, const LoadedModel& model, EncodeOptions options) {
  if (field.is(Field::Kind::text)) return model.tokenizer().encode(field.text(), options);
  if (!field.is(Field::Kind::array)) field.fail_expecting("a string or token ids");
  std::vector<Token> tokens;
  for (const Field& item : field.items()) {
    if (item.is(Field::Kind::text)) {
      const std::vector<Token> more = model.tokenizer().encode(item.text(), options);
      tokens.insert(tokens.end(), more.begin(), more.end());
    } else {
      tokens.push_back(read_token(item, model));
    }
    options.add_special = false;
  }
  return tokens;
}

namespace {

/// As a text does, it gets the tokens that go before one, but not those that end one.
Prompt mixed_prompt(const Field& field, const LoadedModel& model) {
  Prompt prompt{.tokens = read_mixed_tokens(field, model, {.parse_special = true})};
  const std::vector<Token>& prefix = model.tokenizer().special().prefix;
  if (const std::vector<Field> items = field.items(); !items.empty() && items.front().is(Field::Kind::text))
    prompt.tokens.insert(prompt.tokens.begin(), prefix.begin(), prefix.end());
  return prompt;
}

}  // namespace

std::vector<Prompt> read_prompts(const Field& field, const LoadedModel& model) {
  std::vector<Prompt> prompts;
  for (const Field& input : split_inputs(field, most_choices)) {
    prompts.push_back(input.is(Field::Kind::text) ? text_prompt(model, input.text()) : mixed_prompt(input, model));
    if (prompts.back().tokens.empty()) input.refuse("the prompt is empty");
  }
  return prompts;
}

}  // namespace puna::server
