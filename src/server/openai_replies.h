#pragma once

#include "server/replies.h"

namespace puna::server {

/// What OpenAI's chat and text completions have in common.
class OpenAiReplies : public Replies {
 protected:
  OpenAiReplies(const Call& call, Order order, std::string_view id_prefix, std::string_view whole_kind,
                std::string_view chunk_kind);

  /// Both lack their index and their reason for finishing.
  virtual Json whole_choice(const Choice& choice) const = 0;
  virtual Json empty_chunk() const = 0;
  virtual std::string_view calls_key() const { return "tool_calls"; }
  /// `extra` has members of the event itself.
  std::string chunk(const Choice& choice, Json content, bool is_last = false, Json::Members extra = {}) const;

  std::string progress(const Choice& choice, const Json& figures) override;
  std::string finish(const Choice& choice) override { return chunk(choice, empty_chunk(), true); }

 private:
  Json whole() const final;
  std::string close() final;
  Json label(Json content, const Choice& choice, bool is_finished) const;
  Json envelope(std::string_view kind, const Json& choices) const;
  Json usage() const;

  std::string_view id_prefix_;
  std::string_view whole_kind_;
  std::string_view chunk_kind_;
};

}  // namespace puna::server
