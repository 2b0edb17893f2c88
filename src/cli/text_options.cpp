#include "cli/text_options.h"

#include "base/log.h"
#include "cli/gpu_options.h"
#include "cli/runtime_options.h"
#include "cli/split_options.h"
#include "cli/user_text.h"

namespace puna::cli {

void add_text_options(OptionTable& options, TextOptions& text) {
  options.add("--chunks N", "the most chunks of the text to read; -c sets their size, which is 512 (-1, all)",
              [&text](std::string_view count) {
                if (parse_value<int>(count, -1) == 0) fail_usage("expected at least 1, or -1 for all");
                text.chunks.most = static_cast<size_t>(parse_value<int64_t>(count));
              });
  add_load_options(options, text.load);
  add_gpu_options(options, text.load.hardware, text.lists_devices);
  add_split_options(options, text.load.hardware);
  add_absent_options(options);
  accept_serving_options(options);
  options.accept(
      "nothing is sampled, and the text is taken as it is",
      {"-s --seed N", "-e --escape !--no-escape", "--context-shift !--no-context-shift $LLAMA_ARG_CONTEXT_SHIFT"});
}

void add_calibration_options(OptionTable& options, TextOptions& text) {
  options.add("--chunk --from-chunk N", "chunks to pass over at the start (0)", store(text.chunks.skipped, 0, 1 << 24));
  options.add("--parse-special", "read the spellings of control tokens as those tokens, as in a chat",
              store(text.chunks.parses_special));
  options.add("--probe-chunks N", "chunks on which each sensitivity is measured (2)", store(text.probes.chunks, 1, 64));
  options.add("--probe-runs N", "runs of blocks that are each measured as one; time grows with both (12)",
              store(text.probes.runs, 3, 4096));
}

void calibrate(const Checkpoint& checkpoint, const TextOptions& text, bool wants_sensitivities,
               Importance& importance) {
  const std::string words = read_user_text(text.file);
  Quantizer quantizer(text.load.hardware.cpu.threads);
  TextModel model(checkpoint, text.load);
  const TextChunks chunks = model.cut(words, text.chunks);
  log::info("calibrating on {} chunks of {} tokens; --chunks sets fewer", chunks.count(), chunks.size);
  Importance measured = measure_importance(model, checkpoint, chunks);
  measured.texts = {text.file};
  importance.add(measured);
  if (!wants_sensitivities) return;
  ProbeOptions probes = text.probes;
  probes.threads = text.load.hardware.cpu.threads;
  measure_sensitivities(model, checkpoint, chunks, probes, quantizer, importance);
}

}  // namespace puna::cli
