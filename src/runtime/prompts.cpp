#include "runtime/prompts.h"

#include <algorithm>
#include <iterator>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

void ensure_start_token(const Tokenizer& tokenizer, Prompt& prompt) {
  const std::vector<Token>& prefix = tokenizer.special().prefix;
  if (std::ranges::mismatch(prefix, prompt.tokens).in1 == prefix.end()) return;
  prompt.tokens.insert(prompt.tokens.begin(), prefix.begin(), prefix.end());
  for (PlacedImage& image : prompt.images) image.first += prefix.size();
}

ImageFiles images_of(const Conversation& conversation) {
  ImageFiles images;
  for (const Message& message : conversation.messages)
    std::ranges::transform(message.images, std::back_inserter(images), &Attachment::image);
  return images;
}

MarkedText render(const LoadedModel& model, const Conversation& conversation) {
  if (!model.chat_template()) fail("the model has no chat template; name one with --chat-template");
  return model.chat_template()->render(conversation);
}

Prompt lay_out(const LoadedModel& model, const MarkedText& text, const Conversation& conversation) {
  Prompt prompt = lay_out_prompt(model, text, images_of(conversation));
  // A model's own template writes the start token if it was trained with one. Another template cannot know.
  if (!model.has_own_template()) ensure_start_token(model.tokenizer(), prompt);
  return prompt;
}

std::vector<Token> encode(const LoadedModel& model, const Conversation& conversation) {
  return lay_out(model, render(model, conversation), conversation).tokens;
}

/// Only the template's own ending, or the message that is being continued, can open or close the reasoning.
ReasoningStart find_reasoning(const ReasoningSyntax& syntax, const MarkedText& prompt,
                              const Conversation& conversation) {
  std::string_view text = std::string_view(prompt.text).substr(prompt.literal.empty() ? 0 : prompt.literal.back().end);
  const std::string opening = syntax.opening.write();
  const std::string closing = syntax.closing.write();
  if (conversation.continue_final_message) {
    const std::string_view content = trim(conversation.messages.back().content);
    if (content.find(opening) != content.npos || content.find(closing) != content.npos)
      return content.find(closing) == content.npos ? ReasoningStart::open : ReasoningStart::past;
    text = text.substr(0, text.rfind(content));
    if (!content.empty()) return trim(text).ends_with(opening) ? ReasoningStart::open : ReasoningStart::past;
  } else if (!conversation.add_generation_prompt) {
    return ReasoningStart::possible;
  } else if (!conversation.messages.empty() && !conversation.messages.back().is_literal()) {
    const std::string_view content = trim(conversation.messages.back().content);
    if (const size_t place = text.find(content); place != text.npos) text.remove_prefix(place + content.size());
  }
  if (trim(text).ends_with(opening)) return ReasoningStart::open;
  // For gpt-oss, the closing is also how the last message ends and the reply starts.
  const bool is_closed = trim(text).ends_with(closing) && !syntax.ignored.mentions(closing);
  return is_closed ? ReasoningStart::past : ReasoningStart::possible;
}

}  // namespace

Prompt text_prompt(const LoadedModel& model, std::string_view text, const ImageFiles& images) {
  MarkedText marked;
  const ProjectorShape* projector = model.projector();
  if (projector != nullptr && text.find(image_tag) == text.npos && text.find(projector->spelling.mark) == text.npos) {
    for (size_t index = 0; index < images.size(); ++index) marked.text += image_tag;
  }
  marked.text += text;
  Prompt prompt = lay_out_prompt(model, marked, images);
  prompt.is_continued = !text.empty();
  ensure_start_token(model.tokenizer(), prompt);
  if (const std::optional<Token> bos = model.tokenizer().special().bos; prompt.tokens.empty() && bos)
    prompt.tokens = {*bos};
  fill_images(model, prompt, images);
  return prompt;
}

Prompt chat_prompt(const LoadedModel& model, const Conversation& conversation) {
  const MarkedText text = render(model, conversation);
  Prompt prompt = lay_out(model, text, conversation);
  prompt.is_continued = conversation.continue_final_message;
  prompt.reasoning = find_reasoning(*model.syntax().reasoning, text, conversation);
  if (model.needs_snapshots() && conversation.add_generation_prompt && !conversation.continue_final_message) {
    // The next prompt may open this reply in another way, such as without its reasoning.
    Conversation history = conversation;
    history.add_generation_prompt = false;
    const std::vector<Token> settled = encode(model, history);
    prompt.snapshot_at = std::ranges::mismatch(settled, prompt.tokens).in1 - settled.begin();
  }
  fill_images(model, prompt, images_of(conversation));
  return prompt;
}

std::shared_ptr<const ReplyRules> chat_rules(const LoadedModel& model, const Conversation& conversation,
                                             const Prompt& prompt, const std::optional<grammar::Format>& format) {
  ReplyRules rules{.syntax = model.syntax(), .reasoning = prompt.reasoning};
  const auto may_call = [&](const ToolDefinition& tool) { return conversation.may_call(tool); };
  if (format || std::ranges::any_of(conversation.tools, may_call))
    constrain(rules, conversation, format, model.token_index());
  return std::make_shared<ReplyRules>(std::move(rules));
}

std::shared_ptr<const ReplyRules> text_rules(const LoadedModel& model, const std::optional<grammar::Format>& format) {
  ReplyRules rules;
  if (format) constrain(rules, {}, format, model.token_index());
  return std::make_shared<ReplyRules>(std::move(rules));
}

Prompt infill_prompt(const LoadedModel& model, const Infill& infill) {
  const SpecialTokens& special = model.tokenizer().special();
  if (!can_infill(model)) fail("the model has no tokens for filling in the middle of a file");
  Prompt prompt{.tokens = special.prefix};
  const auto add = [&](std::optional<Token> mark, std::string_view text) {
    if (mark) prompt.tokens.push_back(*mark);
    std::ranges::copy(model.tokenizer().encode(text), std::back_inserter(prompt.tokens));
  };
  // The names and the separator are the ones that llama-server uses, so a model sees the same prompt.
  if (special.fill_repository) add(special.fill_repository, "myproject\n");
  for (const auto& [name, text] : infill.other_files) {
    add(special.fill_file_separator, special.fill_file_separator ? name + "\n" : "\n\n--- snippet ---\n\n");
    add(std::nullopt, text);
  }
  if (special.fill_file_separator) add(special.fill_file_separator, "filename\n");
  if (infill.is_suffix_first) add(special.fill_suffix, infill.suffix);
  add(special.fill_prefix, infill.prefix);
  add(std::nullopt, infill.line);
  if (!infill.is_suffix_first) add(special.fill_suffix, infill.suffix);
  add(special.fill_middle, "");
  return prompt;
}

void check_format(const LoadedModel& model, const std::optional<grammar::Format>& format) {
  try {
    text_rules(model, format);
  } catch (const Error& error) {
    fail_usage("the grammar: {}", error.what());
  }
}

bool can_infill(const LoadedModel& model) {
  const SpecialTokens& special = model.tokenizer().special();
  return special.fill_prefix && special.fill_suffix && special.fill_middle;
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
