#pragma once

#include <functional>
#include <vector>

#include "engine/job.h"
#include "models/speech_shape.h"
#include "speech/transcript.h"
#include "text/tokenizer.h"

namespace puna::speech {

/// From one row of the source, or one timestamp, to the next.
inline constexpr Time row_samples = 320;

/// A Whisper model's shape and the meaning of its tokens.
struct Model {
  /// Fails if the vocabulary is not laid out as Whisper's. It outlives this.
  Model(const Tokenizer& vocabulary, const SpeechShape& sizes);

  bool is_text(Token token) const { return token < end; }
  bool is_time(Token token) const { return token >= first_time; }
  Token language(size_t index) const { return start + 1 + static_cast<Token>(index); }
  size_t languages() const { return static_cast<size_t>(translate - language(0)); }

  const Tokenizer& tokenizer;
  SpeechShape shape;
  Token end;
  Token start;
  Token no_timestamps;
  Token translate = no_timestamps - 5;
  Token transcribe = no_timestamps - 4;
  Token turn = no_timestamps - 3;
  Token earlier_text = no_timestamps - 2;
  Token silence = no_timestamps - 1;
  Token first_time = no_timestamps + 1;
  std::vector<Token> symbols;  // that start notes such as [MUSIC]
  std::vector<Token> space;
};

/// The way to the scheduler that has the model.
struct Engine {
  /// It need not wait for the jobs.
  std::function<void(std::vector<Job>)> submit;
  std::shared_ptr<JobControl> control = std::make_shared<JobControl>();
};

}  // namespace puna::speech
