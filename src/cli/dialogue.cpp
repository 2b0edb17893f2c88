#include "cli/dialogue.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/terminal.h"
#include "cli/reply_printer.h"
#include "media/image_file.h"
#include "runtime/generate.h"
#include "runtime/prompts.h"

namespace puna::cli {

std::shared_ptr<const ImageFile> read_user_image(const std::filesystem::path& path) {
  auto image = std::make_shared<const ImageFile>(path);
  image->decode();
  return image;
}

Dialogue::Dialogue(LoadedModel& model, DialogueOptions options)
    : model_(&model), options_(std::move(options)), conversation_(options_.opening) {}

void Dialogue::clear() {
  conversation_ = options_.opening;
  last_text_.reset();
  next_images_.clear();
}

void Dialogue::attach(std::shared_ptr<const ImageFile> image) {
  lay_out_prompt(*model_, {std::string(image_tag)}, {image});
  next_images_.push_back(std::move(image));
}

Message Dialogue::generate(const Prompt& prompt, std::shared_ptr<const ReplyRules> rules, const std::string& text,
                           const std::atomic<bool>& interrupted) {
  ReplyOptions reply = options_.reply.for_model(*model_, prompt.tokens.size());
  reply.rules = std::move(rules);
  if (model_->chat_template()) reply.reasoning = ReasoningFormat::both;
  // Under one seed, every reply would otherwise lean towards the same tokens.
  reply.choice = replies_++;
  if (log::enabled(log::Level::debug)) {
    log::debug("the prompt is:\n{}",
               without_controls(model_->tokenizer().decode(text_among(prompt.tokens), {.show_special = true})));
  }
  Message message{.role = Role::assistant};
  ReplyPrinter printer;
  if (options_.shows_prompt) printer.print(model_->chat_template() ? text + "\n" : text);
  const ReplySummary summary = puna::generate(*model_, prompt, reply, [&](const ReplyEvent& event) {
    printer.show(event);
    if (const auto* piece = std::get_if<ReplyPiece>(&event)) {
      message.reasoning += piece->reasoning;
      message.content.append(piece->text, piece->preamble_size);
    }
    return !interrupted;
  });
  printer.finish(summary);
  if (options_.shows_speed) log::info("{}", describe_speed(summary.usage));
  if (options_.profile) fmt::print(stderr, "{}\n", std::exchange(*options_.profile, {}).table());
  return message;
}

void Dialogue::answer(const std::string& text, const std::atomic<bool>& interrupted) {
  last_text_ = text;
  last_images_ = std::exchange(next_images_, {});
  before_last_ = conversation_;
  answer_last(interrupted);
}

void Dialogue::answer_last(const std::atomic<bool>& interrupted) {
  const std::string& text = *last_text_;
  if (!model_->chat_template()) {
    generate(text_prompt(*model_, text, last_images_), text_rules(*model_, options_.reply.format), text, interrupted);
    return;
  }
  Conversation next = conversation_;
  next.messages.push_back({.role = Role::user, .content = text});
  for (const auto& image : last_images_) next.messages.back().images.push_back({0, image});
  const size_t dropped = drop_old_turns(*model_, next, options_.reply.options.most_tokens);
  const Prompt prompt = chat_prompt(*model_, next);
  if (dropped > 0 && prompt.tokens.size() < model_->context()) {
    log::info("dropping the oldest {} to make room in the context of {} tokens",
              dropped == 1 ? "turn" : fmt::format("{} turns", dropped), model_->context());
  }
  Message reply = generate(prompt, chat_rules(*model_, next, prompt, options_.reply.format), text, interrupted);
  if (reply.content.empty() && reply.reasoning.empty() && interrupted) return;
  next.messages.push_back(std::move(reply));
  conversation_ = std::move(next);
}

void Dialogue::answer_again(const std::atomic<bool>& interrupted) {
  if (!last_text_) fail("there is nothing to answer again yet");
  conversation_ = before_last_;
  answer_last(interrupted);
}

}  // namespace puna::cli
