#include "cli/speech_options.h"

#include "base/strings.h"

namespace puna::cli {

void add_speech_options(OptionTable& options, speech::Settings& settings, std::filesystem::path& vad_model,
                        LoadOptions& load, bool is_server) {
  load.may_transcribe = true;
  options.section(is_server ? "Speech (what a request gets unless it says otherwise)" : "Model");
  options.add("-dtw --dtw SIZE", "time words by the heads of this published model, such as large.v1",
              [&](std::string_view name) {
                load.changes.architecture_overrides.set("alignment_preset", lower_case(name));
                settings.times_words = true;
              });
  for (const speech::Setting& setting : speech::setting_table()) {
    if (!is_server) options.section(setting.section);
    // A server's --temperature is that of text.
    if (is_server && setting.field() == "temperature") continue;
    const bool is_short_free = !is_server || !options.knows(setting.signature.substr(0, setting.signature.find(' ')));
    options.add(is_short_free ? setting.signature : setting.long_signature(), setting.help, setting.bind(settings));
  }
  options.add("-vm --vad-model FILE", "whisper.cpp's file of it, such as ggml-silero-v6.2.0.bin", store(vad_model));
  options.accept("segments are always cut between words, which are timed by attention",
                 {"-sow --split-on-word", "-wt --word-thold N"});
  options.accept("speech is not cut out and joined", {"-vo --vad-samples-overlap SECONDS"});
}

}  // namespace puna::cli
