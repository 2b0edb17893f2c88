#pragma once

#include <list>
#include <set>

#include "base/files.h"
#include "speech/model.h"
#include "speech/text_formats.h"

namespace puna::cli {

struct TranscriptOptions {
  std::set<speech::TextFormat> formats;
  bool writes_json = false;
  bool writes_tokens = false;  // in the JSON
  size_t cues_before = 0;
  std::string model_name;

  size_t count() const { return formats.size() + (writes_json || writes_tokens ? 1 : 0); }
  bool needs_timed_words() const;
};

/// The files of one recording, in whisper-cli's formats. They grow as it is transcribed, and get their names at the
/// end.
class TranscriptFiles {
 public:
  /// A file's name is the stem and its format's ending; with the stem "-", it is standard output. The others outlive
  /// it.
  TranscriptFiles(const std::string& stem, const TranscriptOptions& options, const speech::Settings& settings,
                  const SpeechShape& shape, size_t vocabulary_size);

  void add(const speech::Segment& segment);
  void finish(const speech::Summary& summary);

 private:
  struct Destination {
    std::optional<speech::TextWriter> writer;  // none for JSON
    std::optional<AtomicFile> file;

    void write(std::string_view text);
  };

  const TranscriptOptions& options_;
  const speech::Settings& settings_;
  std::list<Destination> destinations_;
  bool has_segments_ = false;
};

}  // namespace puna::cli
