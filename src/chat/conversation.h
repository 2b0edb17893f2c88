#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace puna {

class ImageFile;

enum class Role : uint8_t { system, developer, user, assistant, tool };

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // JSON text, as the APIs carry it
};

struct Attachment {
  size_t offset = 0;  // the byte of the content that it stands before
  std::shared_ptr<const ImageFile> image;
};

struct Message {
  Role role = Role::user;
  std::string content;
  std::string reasoning;             // of an assistant
  std::vector<ToolCall> tool_calls;  // of an assistant
  std::string tool_call_id;          // of a tool: the call that this message answers
  std::vector<Attachment> images;    // of a user or a tool, in order

  /// Whether its content stays text, even where it spells a control token.
  bool is_literal() const { return role == Role::user || role == Role::tool; }
};

struct ToolDefinition {
  std::string name;
  std::string description;
  std::string parameters;  // a JSON Schema as text; empty when the tool takes none
  bool is_strict = false;  // a keyword that cannot be enforced is a fault
};

enum class ToolChoice : uint8_t { automatic, none, required };

/// What a model is to continue, whichever API or command it came from.
struct Conversation {
  std::vector<Message> messages;
  std::vector<ToolDefinition> tools;
  std::string template_arguments;       // more variables for the template: a JSON object as text, or empty
  std::optional<bool> enable_thinking;  // when unset, `template_arguments` or the template decides
  std::string reasoning_effort;         // unless `template_arguments` has one
  bool add_generation_prompt = true;    // end with the opening of an assistant's turn
  bool continue_final_message = false;  // end inside the last message instead, after its content

  ToolChoice tool_choice = ToolChoice::automatic;
  std::vector<std::string> allowed_tools;  // by name; if empty, all
  bool takes_parallel_calls = true;

  bool may_call(const ToolDefinition& tool) const {
    return tool_choice != ToolChoice::none &&
           (allowed_tools.empty() || std::ranges::find(allowed_tools, tool.name) != allowed_tools.end());
  }
};

}  // namespace puna
