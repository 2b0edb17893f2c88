#pragma once

#include <map>

#include "server/replies.h"

namespace puna::server {

/// How the client knows a tool.
struct ResponseTool {
  std::string name;
  std::string space;        // its namespace, if it has one
  bool takes_text = false;  // a custom tool, which the model sees as a function of one string, `input`
};

/// A request to OpenAI's Responses API.
struct ResponseInput {
  explicit ResponseInput(const Call& call);

  std::map<std::string, ResponseTool> tools;  // by the name that the model sees
  Conversation conversation;
};

}  // namespace puna::server
