#include "speech/transcribe.h"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/pages.h"
#include "base/strings.h"
#include "models/spoken_languages.h"
#include "sampling/logits.h"
#include "speech/alignment.h"
#include "speech/cues.h"
#include "speech/segmenting.h"

namespace puna::speech {
namespace {

constexpr size_t least_source_rows = 16;
/// Text that was drawn at a higher temperature may lead the next window astray.
constexpr float hottest_kept = 0.5F;
constexpr Time shortest_halved = 10 * one_second;

/// Whether few different tokens make up the end of the text.
bool is_monotonous(const Hypothesis& reading, float least_entropy) {
  constexpr size_t last = 32;
  if (reading.tokens.size() <= last) return false;
  std::map<Token, float> shares;
  for (const Token token : std::span(reading.tokens).last(last)) shares[token] += 1.0F / last;
  float entropy = 0;
  for (const auto& [token, share] : shares) entropy -= share * std::log(share);
  return entropy < least_entropy;
}

struct Reading {
  Hypothesis best;
  float temperature = 0;
  float silence_probability = 0;
  bool repeats = false;
};

struct Heard {
  std::vector<Segment> segments;
  Time next_start = 0;  // the window's own asks for its first half
};

class Transcription {
 public:
  Transcription(const Transcriber& transcriber, AudioReader& audio, const Settings& settings)
      : model_(transcriber.model),
        engine_(transcriber.engine),
        settings_(settings),
        rules_(model_, settings),
        recording_(audio, settings.uses_vad ? transcriber.detector : nullptr, settings),
        rows_(settings.source_rows > 0 ? settings.source_rows : model_.shape.source_rows),
        times_words_(settings.times_words || settings.segment_characters > 0),
        summary_{.language = settings.language.value_or(0)} {
    if (!settings.prompt.empty()) asked_ = model_.tokenizer.encode(" " + settings.prompt);
    forget();
  }

  Summary run(const Delivery& deliver) {
    Time length = static_cast<Time>(rows_) * row_samples;
    if (settings_.uses_vad && settings_.longest_speech > Seconds())
      length = std::min(length, std::max(to_time(settings_.longest_speech), one_second));
    Time start = to_time(settings_.offset);
    for (Time next_length = length; const std::optional<Window> window = recording_.window_at(start, next_length);) {
      if (engine_.control->is_cancelled) fail("the transcription was cancelled");
      if (window->speech.empty()) forget();
      const Heard heard = window->speech.empty() ? Heard{.next_start = window->time.end} : hear(*window);
      next_length = heard.next_start == start ? window->time.length() / 2 : length;
      start = heard.next_start;
      deliver(heard.segments, start);
      if (settings_.only_detects_language && knows_language()) break;
    }
    if (language_speech_ == 0) summary_.language_probabilities.clear();
    if (language_speech_ == 0) summary_.language = settings_.language.value_or(0);
    summary_.duration = recording_.length();
    return summary_;
  }

 private:
  /// What was said before a long pause is of little help, and Whisper may repeat it.
  void forget() { history_ = settings_.carries_prompt ? std::vector<Token>() : asked_; }

  /// A noise or a single word should not decide it.
  bool knows_language() const {
    const std::vector<float>& probabilities = summary_.language_probabilities;
    return language_speech_ >= 10 * one_second ||
           (language_speech_ >= 2 * one_second && !probabilities.empty() && std::ranges::max(probabilities) > 0.9F);
  }

  /// The first token's logits give the probability of silence, and those of the languages.
  float listen(Hearing& hearing) {
    float silence = 0;
    const auto accept = [&](std::span<const float> logits) {
      require_numbers(logits);
      silence = std::exp(logits[model_.silence] - log_total(logits));
      const bool is_worse = language_speech_ > 0 && silence > settings_.silence_threshold;
      if (knows_language() || is_worse || !model_.shape.is_multilingual) return std::nullopt;
      const std::span<const float> languages = logits.subspan(model_.language(0), model_.languages());
      const Softmax softmax(languages);
      summary_.language_probabilities.resize(languages.size());
      for (size_t index = 0; index < languages.size(); ++index)
        summary_.language_probabilities[index] = static_cast<float>(softmax.probability(index));
      summary_.language = settings_.language.value_or(find_best(languages));
      return std::nullopt;
    };
    hearing.run({{{model_.start}, accept}});
    return silence;
  }

  std::vector<Token> opening() const {
    if (!model_.shape.is_multilingual) return {model_.start};
    return {model_.start, model_.language(summary_.language),
            settings_.translates ? model_.translate : model_.transcribe};
  }

  std::vector<Token> prompt(bool has_history, bool has_timestamps) const {
    const size_t room = std::min(settings_.most_context, model_.shape.reply_tokens / 2 - 1);
    const std::span<const Token> carried =
        std::span(asked_).last(settings_.carries_prompt ? std::min(room, asked_.size()) : 0);
    const std::span<const Token> earlier =
        std::span(history_).last(has_history ? std::min(room - carried.size(), history_.size()) : 0);
    std::vector<Token> tokens;
    if (carried.size() + earlier.size() > 0) tokens.push_back(model_.earlier_text);
    const std::vector<Token> own = opening();
    for (const std::span<const Token> part : {carried, earlier, std::span(own)})
      tokens.insert(tokens.end(), part.begin(), part.end());
    if (!has_timestamps) tokens.push_back(model_.no_timestamps);
    return tokens;
  }

  /// Tries ever higher temperatures until a reading is likely and does not repeat itself. Nothing for a silence.
  std::optional<Reading> read(Hearing& hearing, const Window& window, float silence) const {
    // Only a timestamp can say where to go on.
    const bool has_timestamps = settings_.has_timestamps || window.cuts_speech;
    const auto merit = [](const Reading& each) { return std::pair(!each.repeats, each.best.mean_log_probability()); };
    std::optional<Reading> kept;
    for (size_t tries = 0;; ++tries) {
      const float step = std::max(settings_.temperature_step, 0.02F);
      const float temperature = settings_.temperature + static_cast<float>(tries) * step;
      if (tries > 0 && (!settings_.falls_back || settings_.temperature_step == 0 || temperature > 1.001F)) return kept;
      const Search search{hearing, rules_, prompt(tries == 0 || temperature <= hottest_kept, has_timestamps),
                          has_timestamps};
      const bool is_drawn = temperature >= 0.001F;
      Reading reading{is_drawn              ? search.by_samples(settings_.samples, temperature)
                      : settings_.beams > 1 ? search.by_beams(settings_.beams)
                                            : search.by_samples(1, 0),
                      temperature, silence};
      const Hypothesis& best = reading.best;
      log::debug("from {} s, silence {:.2f}, temperature {:.1f}, mean {:.2f}: tokens {}", to_seconds(window.time.begin),
                 silence, temperature, best.mean_log_probability(), fmt::join(best.tokens, " "));
      reading.repeats = best.ending == Hypothesis::Ending::loop || is_monotonous(best, settings_.least_entropy);
      const bool is_likely = best.mean_log_probability() >= settings_.least_log_probability;
      if (!is_likely && silence > settings_.silence_threshold) return std::nullopt;
      if (is_likely && !reading.repeats) return reading;
      if (!kept || merit(reading) > merit(*kept)) kept = std::move(reading);
    }
  }

  void time_words(Hearing& hearing, const Window& window, WindowResult& result) const {
    std::vector<Token> text;
    for (const Stretch& stretch : result.stretches)
      std::ranges::transform(stretch.tokens, std::back_inserter(text), &HeardToken::token);
    if (text.empty()) return;
    const size_t rows = divide_up(static_cast<size_t>(result.next_start - window.time.begin), row_samples);
    // A reading without timestamps that filled the reply has one token more than can be read back.
    const size_t fitting = std::min(text.size(), model_.shape.reply_tokens - opening().size() - 1);
    std::vector<size_t> starts = align(hearing, opening(), std::span(text).first(fitting), rows);
    starts.resize(text.size() + 1, starts.back());
    time_tokens(result.stretches, starts, window);
  }

  std::vector<Segment> make_segments(const WindowResult& result, const Window& window, const Reading& reading) const {
    std::vector<Segment> segments;
    for (const Stretch& stretch : result.stretches) {
      Segment segment{.time = stretch.time,
                      .words = group_into_words(stretch.tokens, model_.tokenizer),
                      .ends_turn = stretch.ends_turn,
                      .window_start = window.time.begin,
                      .temperature = reading.temperature,
                      .mean_log_probability = reading.best.mean_log_probability(),
                      .silence_probability = reading.silence_probability};
      if (trim(segment.text()).empty()) continue;
      if (times_words_) segment.time = {segment.words.front().time().begin, segment.words.back().time().end};
      const CueLimits limits{settings_.segment_characters, 1, Seconds(to_seconds(window.time.length()) + 1)};
      std::ranges::move(settings_.segment_characters > 0 ? split_into_cues(segment, limits) : std::vector{segment},
                        std::back_inserter(segments));
    }
    for (Segment& segment : segments) segment.speaker = settings_.diarizes ? recording_.speaker(segment.time) : "";
    return segments;
  }

  void remember(const WindowResult& result, const Window& window, const Reading& reading) {
    const auto timestamp = [&](Time time) {
      return model_.first_time + static_cast<Token>((time - window.time.begin) / row_samples);
    };
    for (const Stretch& stretch : result.stretches) {
      const bool has_timestamps = model_.is_time(reading.best.tokens.front());
      if (has_timestamps) history_.push_back(timestamp(stretch.time.begin));
      std::ranges::transform(stretch.tokens, std::back_inserter(history_), &HeardToken::token);
      if (has_timestamps) history_.push_back(timestamp(stretch.time.end));
    }
    const size_t kept = reading.repeats || reading.temperature > hottest_kept ? 0 : model_.shape.reply_tokens;
    if (history_.size() > kept) history_.erase(history_.begin(), history_.end() - static_cast<ptrdiff_t>(kept));
  }

  /// Whisper is sure of the words that it gives to a hiss or a knock, so their likelihood does not count.
  bool is_mere_sound(const Window& window, float silence) const {
    Time sounding = 0;
    for (const Span& span : window.speech) sounding += span.length();
    if (window.is_steady) return silence > settings_.silence_threshold / 3;
    return sounding < 2 * one_second && silence > settings_.silence_threshold;
  }

  Heard hear(const Window& window) {
    Hearing hearing(model_, engine_, window.samples, rows_, times_words_);
    const float silence = listen(hearing);
    const bool seems_silent = silence > settings_.silence_threshold;
    if (settings_.only_detects_language && !seems_silent) language_speech_ += window.time.length();
    const bool is_skipped = settings_.only_detects_language || is_mere_sound(window, silence);
    std::optional<Reading> reading = is_skipped ? std::nullopt : read(hearing, window, silence);
    if (!reading) return {.next_start = start_after_silence(window)};
    Hypothesis& best = reading->best;
    best.tokens.resize(find_loop(model_, best.tokens).value_or(best.tokens.size()));
    WindowResult result = cut_at_timestamps(model_, best, window);
    // Nothing says how far a reading came that broke off in its first segment.
    const bool is_lost = best.ending != Hypothesis::Ending::natural && result.stretches.size() == 1 &&
                         !model_.is_time(best.tokens.back());
    if (is_lost && window.time.length() > shortest_halved) return {.next_start = window.time.begin};
    if (!result.stretches.empty()) language_speech_ += window.time.length();
    remember(result, window, *reading);
    if (times_words_) time_words(hearing, window, result);
    return {make_segments(result, window, *reading), result.next_start};
  }

  const Model& model_;
  const Engine& engine_;
  const Settings& settings_;
  TokenRules rules_;
  Recording recording_;
  size_t rows_;
  bool times_words_;
  Summary summary_;
  std::vector<Token> asked_;  // the user's prompt
  std::vector<Token> history_;
  Time language_speech_ = 0;  // in the windows that had text
};

}  // namespace

void Transcriber::check(const Settings& settings) const {
  if (settings.uses_vad && detector == nullptr)
    fail_usage("--vad needs --vad-model, with a file such as ggml-silero-v6.2.0.bin");
  const size_t rows = settings.source_rows;
  if (rows > 0 && (rows < least_source_rows || rows > model.shape.source_rows))
    fail_usage("--audio-ctx should be 0, or {} to {}, but is {}", least_source_rows, model.shape.source_rows, rows);
  const size_t language = settings.language.value_or(0);
  if (language >= (model.shape.is_multilingual ? model.languages() : 1))
    fail_usage("this model does not know the language {}", spoken_languages[language].name);
  if (settings.only_detects_language && !model.shape.is_multilingual)
    fail_usage("this model knows only English, so it detects no language");
}

Summary Transcriber::run(AudioReader& audio, const Settings& settings, const Delivery& deliver) const {
  check(settings);
  return Transcription(*this, audio, settings).run(deliver);
}

}  // namespace puna::speech
