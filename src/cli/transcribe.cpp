#include "speech/transcribe.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/strings.h"
#include "base/terminal.h"
#include "cli/gpu_options.h"
#include "cli/shared_options.h"
#include "cli/speech_options.h"
#include "cli/transcript_files.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "models/spoken_languages.h"

namespace puna::cli {
namespace {

using speech::TextFormat;

constexpr std::string_view default_model = "openai/whisper-base";
/// whisper-cli's default, which its users' scripts rely on.
constexpr std::string_view customary_file = "models/ggml-base.en.bin";

struct TranscribeOptions {
  ModelReference model;
  LoadOptions load{.snapshots = 0};
  speech::Settings settings;
  std::filesystem::path vad_model;
  std::vector<std::string> inputs;
  std::vector<std::string> stems;
  TranscriptOptions files;
  bool prints_progress = false;
  bool prints_colours = false;
};

void add_output_options(OptionTable& options, TranscribeOptions& job) {
  options.section("Output (beside each file, with one more ending)");
  for (const auto& [signature, help, format] :
       {std::tuple{"-otxt --output-txt", "a line for each segment", TextFormat::txt},
        {"-osrt --output-srt", "subtitles", TextFormat::srt},
        {"-ovtt --output-vtt", "subtitles for the web", TextFormat::vtt},
        {"-olrc --output-lrc", "lyrics", TextFormat::lrc},
        {"-ocsv --output-csv", "a table", TextFormat::csv}}) {
    options.add(signature, help, [&formats = job.files.formats, own = format](std::string_view on) {
      if (parse_boolean(on)) formats.insert(own);
    });
  }
  options.add("-oj --output-json", "segments with their times", store(job.files.writes_json));
  options.add("-ojf --output-json-full", "and each token with its time and probability",
              store(job.files.writes_tokens));
  options.add("-of --output-file STEM",
              "another name to add the endings to, or - for standard output; one for each file", append(job.stems));
  options.add("-on --offset-n N", "subtitles to count before the first (0)", store(job.files.cues_before, 0, 1 << 30));
  options.add("-np --no-prints", "print only the text and any failure", [](std::string_view on) {
    if (parse_boolean(on)) log::set_level(log::Level::warning);
  });
  options.add("-pp --print-progress", "print each twentieth as a line, in place of the bar",
              store(job.prints_progress));
  options.add("-pc --print-colors --print-confidence", "colour tokens by their probability", store(job.prints_colours));
}

void add_transcribe_options(OptionTable& options, TranscribeOptions& job) {
  HardwareOptions& hardware = job.load.hardware;
  options.section("Model");
  options.add_argument("-f --file FILE...", "audio or video, or - for standard input; also the arguments",
                       append(job.inputs));
  options.add("-m --model MODEL", "a .bin or GGUF file, a folder or org/repo (openai/whisper-base)",
              store(job.model.name));
  add_hub_options(options, job.model.hub);
  options.add("-t --threads N", "threads (one for each physical core)", store(hardware.cpu.threads, 0, 1024));
  options.add("-dev --device N", "which GPU to use (0)",
              for_gpu(options, hardware, "-dev", store(hardware.main_gpu, 0, 1024)));
  options.add("-ng --no-gpu", "use the CPU alone", [&hardware](std::string_view on) {
    if (parse_boolean(on)) hardware.gpus.emplace();
  });
  add_speech_options(options, job.settings, job.vad_model, job.load, false);
  add_output_options(options, job);
  options.accept("attention has one form", {"-fa --flash-attn !-nfa !--no-flash-attn"});
  options.accept("all threads work on one window", {"-p --processors N"});
  options.accept("nothing here uses them", {"-debug --debug-mode", "-oved --ov-e-device NAME", "-fp --font-path FILE",
                                            "--grammar-rule NAME", "--grammar-penalty N"});
  options.refuse("-ojf gives each token's id, time and probability",
                 {"-owts --output-words", "-ls --log-score", "-ps --print-special"});
  options.refuse("speech takes no grammar; --prompt and --suppress-regex steer it", {"--grammar GRAMMAR"});
  add_log_options(options);
}

std::string console_line(const speech::Segment& segment, const TranscribeOptions& job) {
  std::string line;
  if (job.settings.has_timestamps)
    line = fmt::format("[{} --> {}]  ", speech::format_time(segment.time.begin), speech::format_time(segment.time.end));
  line += speech::speaker_label(segment);
  for (const speech::Word& word : segment.words) {
    for (const speech::Piece& piece : word.pieces) {
      const int colour = piece.probability < 0.33F ? 31 : piece.probability < 0.66F ? 33 : 32;
      line += job.prints_colours ? fmt::format("\x1b[{}m{}\x1b[0m", colour, piece.text) : piece.text;
    }
  }
  return line + (segment.ends_turn ? " [SPEAKER_TURN]\n" : "\n");
}

/// A bar, or lines for a script to read.
class Meter {
 public:
  Meter(const AudioReader& audio, const TranscribeOptions& job)
      : start_(speech::to_time(job.settings.offset)), prints_lines_(job.prints_progress) {
    total_ = std::max<speech::Time>(speech::to_time(audio.duration().value_or(Seconds())) - start_, 0);
    if (const speech::Time asked = speech::to_time(job.settings.duration); asked > 0)
      total_ = total_ > 0 ? std::min(total_, asked) : asked;
    bar_.emplace(audio.name(), speech::to_milliseconds(total_), 0, Progress::Unit::milliseconds);
  }

  void clear() { bar_->clear(); }

  void move_to(speech::Time moment) {
    const speech::Time before = std::exchange(done_, moment - start_);
    if (!prints_lines_) return bar_->advance(speech::to_milliseconds(done_ - before));
    if (total_ > 0 && 20 * done_ / total_ > 20 * before / total_)
      fmt::print(stderr, "progress = {:3}%\n", std::min<speech::Time>(100 * done_ / total_, 100));
  }

 private:
  speech::Time start_;
  speech::Time total_ = 0;
  speech::Time done_ = 0;
  bool prints_lines_;
  std::optional<Progress> bar_;
};

void transcribe_file(const speech::Transcriber& transcriber, const TranscribeOptions& job, size_t index) {
  const std::string& input = job.inputs[index];
  const std::string stem = index < job.stems.size() ? job.stems[index] : input;
  if (stem == "-" && job.files.count() > 1) fail_usage("standard output takes one format; name the files with -of");
  const bool has_console = stem != "-" || job.files.count() == 0;
  AudioReader audio(InputFile::open(input), job.settings.diarizes);
  if (job.settings.diarizes && audio.channels() != 2)
    log::warning("{} is not stereo, so its speakers are unknown", audio.name());
  if (job.inputs.size() > 1) log::info("{}", without_controls(audio.name()));
  TranscriptFiles files(stem, job.files, job.settings, transcriber.model.shape, transcriber.model.tokenizer.size());
  Meter meter(audio, job);
  const speech::Summary summary = transcriber.run(audio, job.settings, [&](const auto& segments, speech::Time done) {
    for (const speech::Segment& segment : segments) {
      meter.clear();
      if (has_console) write_output(console_line(segment, job));
      files.add(segment);
    }
    meter.move_to(done);
  });
  meter.clear();
  if (job.settings.offset > Seconds() && speech::to_time(job.settings.offset) >= summary.duration)
    fail("{} ends after {} s, before the offset", audio.name(), speech::to_seconds(summary.duration));
  files.finish(summary);
  if (job.settings.language && !job.settings.only_detects_language) return;
  if (summary.language_probabilities.empty()) {
    if (job.settings.only_detects_language) fail("{} has no speech", audio.name());
    return;
  }
  const auto best = std::ranges::max_element(summary.language_probabilities);
  const std::string found = fmt::format("auto-detected language: {} (p = {:.6f})",
                                        spoken_languages[best - summary.language_probabilities.begin()].code, *best);
  job.settings.only_detects_language&& has_console ? write_output(found + '\n') : log::info("{}", found);
}

/// The other verbs take the model as their first argument, so this one does too.
void choose_model(TranscribeOptions& job) {
  if (!job.model.name.empty()) return;
  std::error_code ignored;
  const std::filesystem::path first = job.inputs.front();
  const std::string ending = lower_case(first.extension().string());
  const bool is_repository =
      !exists(first, ignored) && lower_case(first.filename().string()).find("whisper") != std::string::npos;
  if (job.inputs.size() > 1 &&
      (is_directory(first, ignored) || ending == ".bin" || ending == ".gguf" || is_repository)) {
    job.model.name = job.inputs.front();
    job.inputs.erase(job.inputs.begin());
  } else {
    job.model.name = std::filesystem::exists(customary_file, ignored) ? customary_file : default_model;
  }
}

}  // namespace

void transcribe(OptionTable& options) {
  TranscribeOptions job;
  add_transcribe_options(options, job);
  if (!options.parse()) return;
  if (job.inputs.empty()) fail_usage("there is no audio; name a file, or - for standard input");
  choose_model(job);
  if (job.stems.size() > job.inputs.size()) fail_usage("there are more names from -of than files");
  job.files.model_name = job.model.name;
  job.settings.times_words |= job.files.needs_timed_words();
  job.load.concurrency = std::max(job.settings.beams, job.settings.samples);
  std::optional<speech::Silero> detector;
  if (job.settings.uses_vad && !job.vad_model.empty()) detector.emplace(job.vad_model);

  Checkpoint checkpoint = open_checkpoint(job.model.resolve());
  if (!read_speech_shape(checkpoint.metadata)) fail("{} is no speech model; try {}", job.model.name, default_model);
  LoadedModel model(std::move(checkpoint), job.load);
  // Ctrl-C must not leave unfinished files behind.
  std::optional<InterruptScope> interrupts;
  if (job.files.count() > 0) interrupts.emplace();
  const auto is_interrupted = [&] { return interrupts && interrupts->interrupted(); };
  const auto submit = [&](std::vector<Job> jobs) {
    if (is_interrupted()) fail("interrupted");
    for (Job& each : jobs) model.scheduler().submit(std::move(each));
    model.scheduler().run_until_idle();
  };
  const speech::Transcriber transcriber{model.speech().value(), {submit}, detector ? &*detector : nullptr};
  transcriber.check(job.settings);
  size_t failures = 0;
  for (size_t index = 0; index < job.inputs.size(); ++index) {
    try {
      transcribe_file(transcriber, job, index);
    } catch (const Error& error) {
      if (job.inputs.size() == 1 || output_is_closed() || is_interrupted()) throw;
      log::write(log::Level::error, without_controls(error.what()));
      ++failures;
    }
  }
  if (failures > 0) fail("{} of {} files could not be transcribed", failures, job.inputs.size());
}

}  // namespace puna::cli
