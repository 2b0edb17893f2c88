#pragma once

#include <span>
#include <string_view>

#include "runtime/generation.h"
#include "server/json.h"
#include "text/tokenizer.h"

namespace puna::server {

/// The bytes as numbers.
Json byte_list(std::string_view bytes);

/// llama-server's `timings`, and its `params` or `generation_settings`.
Json describe_timings(const Usage& usage);
Json describe_settings(const ReplyOptions& options);

/// An entry for each token, with its alternatives. After sampling they have probabilities in place of their logarithms.
Json describe_scores(const Tokenizer& tokenizer, std::span<const Token> tokens,
                     std::span<const LogProbabilities> scores, bool are_after_sampling);

}  // namespace puna::server
