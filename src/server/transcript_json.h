#pragma once

#include <span>

#include "server/json.h"
#include "speech/settings.h"
#include "speech/transcript.h"

namespace puna::server {

/// OpenAI's has the segments on one line. whisper-server's has each on its own.
std::string transcript_text(std::span<const speech::Segment> segments, bool is_native);

/// With the fields of both APIs. OpenAI's lists all words together, without their spaces.
Json verbose_transcript(std::span<const speech::Segment> segments, const speech::Summary& summary,
                        const speech::Settings& settings, bool is_native);

}  // namespace puna::server
