#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/metadata.h"
#include "layers/settings.h"

namespace puna {

/// A row of the encoder's input is this many frames of the spectrum, around its own two, and then a 0 in the first row
/// and a 1 in all others.
inline constexpr size_t frames_in_feature_row = 5;

/// The sizes of a Whisper model.
struct SpeechShape {
  size_t mel_bands = 0;
  size_t source_rows = 0;
  size_t reply_tokens = 0;
  size_t width = 0;
  size_t heads = 0;
  size_t encoder_blocks = 0;
  size_t decoder_blocks = 0;
  bool is_multilingual = false;
  int64_t file_type = 0;  // as ggml numbers them

  /// Such as "base" or "large", as whisper.cpp says.
  std::string size_name() const;
};

/// Nothing for another kind of model.
std::optional<SpeechShape> read_speech_shape(const Metadata& metadata);

struct AlignmentHead {
  size_t block;
  size_t head;
};

/// The heads whose attention follows the speech in time: those of a named published model, those that the file lists,
/// those of the published model of this shape, or else all of the last blocks.
std::vector<AlignmentHead> read_alignment_heads(const Settings& settings, const SpeechShape& shape);

}  // namespace puna
