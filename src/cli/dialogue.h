#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "chat/conversation.h"
#include "cli/runtime_options.h"
#include "runtime/image_prompts.h"

namespace puna::cli {

struct DialogueOptions {
  ReplyChoices reply;
  Conversation opening;  // the system prompt and the template's variables
  bool shows_prompt = false;
  bool shows_speed = false;
  std::shared_ptr<Profile> profile;  // the model's, to print after each reply
};

/// Fails on a file that cannot be decoded to its end.
std::shared_ptr<const ImageFile> read_user_image(const std::filesystem::path& path);

/// Prints a model's answer to each text. With a chat template the texts are turns of one conversation; without, each
/// is continued on its own.
class Dialogue {
 public:
  Dialogue(LoadedModel& model, DialogueOptions options);

  /// Puts an image before the next text. Fails if the model cannot take it.
  void attach(std::shared_ptr<const ImageFile> image);
  /// Stops when `interrupted` is set. A turn that fails, or is stopped before its first word, is not remembered.
  void answer(const std::string& text, const std::atomic<bool>& interrupted);
  /// Another answer to the last text, in place of the first.
  void answer_again(const std::atomic<bool>& interrupted);
  void clear();

 private:
  void answer_last(const std::atomic<bool>& interrupted);
  Message generate(const Prompt& prompt, std::shared_ptr<const ReplyRules> rules, const std::string& text,
                   const std::atomic<bool>& interrupted);

  LoadedModel* model_;
  DialogueOptions options_;
  Conversation conversation_;
  ImageFiles next_images_;
  std::optional<std::string> last_text_;
  ImageFiles last_images_;
  Conversation before_last_;
  uint64_t replies_ = 0;
};

}  // namespace puna::cli
