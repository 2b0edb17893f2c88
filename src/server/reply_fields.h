#pragma once

#include <initializer_list>
#include <string_view>

#include "server/replies.h"

namespace puna::server {

inline constexpr size_t most_top_tokens = 1024;

/// Fails with a UsageError.
ReasoningFormat parse_reasoning_format(std::string_view name);

/// The samplers and the stop strings among an object's members.
void read_sampling(const Field& object, const LoadedModel& model, ReplyOptions& options);

/// The fields that every route which generates takes, over the server's defaults: the samplers, the length, the stop
/// strings, the format, the cache and streaming. `source` is the field that the prompts came from.
Order read_order(const Call& call, std::vector<Prompt> prompts, const Field& source,
                 const Conversation* conversation = nullptr);

}  // namespace puna::server
