#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "chat/conversation.h"
#include "cli/runtime_options.h"

namespace puna::cli {

struct DialogueOptions {
  ReplyChoices reply;
  Conversation opening;  // the system prompt and the template's variables
  bool shows_prompt = false;
  bool shows_speed = false;
  std::shared_ptr<Profile> profile;  // the model's, to print after each reply
};

/// Prints a model's answer to each text. With a chat template the texts are turns of one conversation; without, each
/// is continued on its own.
class Dialogue {
 public:
  Dialogue(LoadedModel& model, DialogueOptions options);

  /// Stops when `interrupted` is set. A turn that fails, or is stopped before its first word, is not remembered.
  void answer(const std::string& text, const std::atomic<bool>& interrupted);
  /// Another answer to the last text, in place of the first.
  void answer_again(const std::atomic<bool>& interrupted);
  void clear();

 private:
  Message generate(const Prompt& prompt, std::shared_ptr<const ReplyRules> rules, const std::string& text,
                   const std::atomic<bool>& interrupted);

  LoadedModel* model_;
  DialogueOptions options_;
  Conversation conversation_;
  std::optional<std::string> last_text_;
  Conversation before_last_;
  uint64_t replies_ = 0;
};

}  // namespace puna::cli
