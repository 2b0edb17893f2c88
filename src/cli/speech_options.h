#pragma once

#include <filesystem>

#include "options/option_table.h"
#include "runtime/loaded_model.h"
#include "speech/settings.h"

namespace puna::cli {

/// whisper-cli's settings, with --vad-model and --dtw. llama-server gives some of the short spellings other meanings,
/// so a server adds these last, and lacks those.
void add_speech_options(OptionTable& options, speech::Settings& settings, std::filesystem::path& vad_model,
                        LoadOptions& load, bool is_server);

}  // namespace puna::cli
