#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/conversation.h"
#include "text/marked_text.h"

namespace puna {

struct ReplySyntax;

/// The text of the tokens that templates know as bos_token and eos_token; empty where a model has none.
struct TemplateTokens {
  std::string bos;
  std::string eos;
  std::string image;  // what the model's own template writes for an image
};

/// Stands for an image in a prompt, unless the template has written its own mark. It is llama.cpp's spelling.
inline constexpr std::string_view image_tag = "<__media__>";

/// Where the text has this spelling outside its literal ranges.
std::vector<size_t> find_marks(const MarkedText& text, std::string_view spelling);

/// A model's Jinja chat template. Copies are cheap, and any number of threads may render at once.
class ChatTemplate {
 public:
  /// Fails, with the line, when `source` is not valid Jinja.
  ChatTemplate(std::string_view source, TemplateTokens tokens);

  /// The prompt, with the bytes of user messages, tool messages and tool definitions marked literal. It holds the
  /// bos token only where the template writes it. Fails when the template refuses the conversation.
  MarkedText render(const Conversation& conversation) const;
  /// Of the model's replies.
  const ReplySyntax& syntax() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// The source of a built-in template, by the name that --chat-template takes.
std::optional<std::string_view> builtin_template(std::string_view name);
std::vector<std::string_view> builtin_template_names();

}  // namespace puna
