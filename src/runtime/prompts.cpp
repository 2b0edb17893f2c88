#include "runtime/prompts.h"

#include <algorithm>

#include "base/error.h"

namespace puna {
namespace {

void ensure_start_token(const Tokenizer& tokenizer, std::vector<Token>& tokens) {
  const std::vector<Token>& prefix = tokenizer.special().prefix;
  if (std::ranges::mismatch(prefix, tokens).in1 != prefix.end())
    tokens.insert(tokens.begin(), prefix.begin(), prefix.end());
}

std::vector<Token> encode(const LoadedModel& model, const Conversation& conversation) {
  if (!model.chat_template()) fail("the model has no chat template; name one with --chat-template");
  const MarkedText text = model.chat_template()->render(conversation);
  std::vector<Token> tokens = model.tokenizer().encode(text, {.parse_special = true});
  // A model's own template writes the start token if it was trained with one. Another template cannot know.
  if (!model.has_own_template()) ensure_start_token(model.tokenizer(), tokens);
  return tokens;
}

}  // namespace

Prompt text_prompt(const LoadedModel& model, std::string_view text) {
  const SpecialTokens& special = model.tokenizer().special();
  Prompt prompt{.tokens = model.tokenizer().encode(text, {.parse_special = true}), .is_continued = !text.empty()};
  ensure_start_token(model.tokenizer(), prompt.tokens);
  if (prompt.tokens.empty() && special.bos) prompt.tokens = {*special.bos};
  return prompt;
}

Prompt chat_prompt(const LoadedModel& model, const Conversation& conversation) {
  Prompt prompt{.tokens = encode(model, conversation), .is_continued = false};
  if (model.snapshots() > 0 && conversation.add_generation_prompt) {
    // The next prompt may open this reply in another way, such as without its reasoning.
    Conversation history = conversation;
    history.add_generation_prompt = false;
    const std::vector<Token> settled = encode(model, history);
    prompt.snapshot_at = std::ranges::mismatch(settled, prompt.tokens).in1 - settled.begin();
  }
  return prompt;
}

size_t drop_old_turns(const LoadedModel& model, Conversation& conversation, std::optional<size_t> most_tokens) {
  std::vector<ptrdiff_t> starts;
  for (size_t index = 0; index < conversation.messages.size(); ++index) {
    if (conversation.messages[index].role == Role::user) starts.push_back(static_cast<ptrdiff_t>(index));
  }
  const size_t context = model.context();
  const size_t room = std::max<size_t>(1, std::min(most_tokens.value_or(context), context / 4));
  if (starts.size() < 2 || encode(model, conversation).size() + room <= context) return 0;

  const auto starting_at = [&](ptrdiff_t start) {
    Conversation shorter = conversation;
    shorter.messages.erase(shorter.messages.begin() + starts[0], shorter.messages.begin() + start);
    return shorter;
  };
  // What stays must be computed again, so half the context is freed and the next turns need not do the same.
  const auto first_kept = std::partition_point(starts.begin() + 1, starts.end() - 1, [&](ptrdiff_t start) {
    return encode(model, starting_at(start)).size() > context / 2;
  });
  conversation = starting_at(*first_kept);
  return static_cast<size_t>(first_kept - starts.begin());
}

}  // namespace puna
