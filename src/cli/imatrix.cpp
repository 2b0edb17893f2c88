#include <algorithm>
#include <numeric>

#include "base/files.h"
#include "base/log.h"
#include "base/terminal.h"
#include "cli/shared_options.h"
#include "cli/text_options.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

struct ImatrixOptions {
  ModelReference model;
  TextOptions text;
  std::vector<std::string> inputs;
  fs::path output = "imatrix.gguf";
  bool is_old_format = false;
  bool keeps_head = false;
  bool wants_sensitivities = false;
  bool shows_statistics = false;
};

void add_imatrix_options(OptionTable& options, ImatrixOptions& imatrix) {
  add_model_options(options, imatrix.model);
  options.add("-f --file FILE", "the text, or - for standard input", store(imatrix.text.file));
  options.add("--in-file FILE", "importance matrices to add; takes a comma list and may repeat",
              store_list(imatrix.inputs));
  options.add("-o --output --output-file FILE", "the file to write (imatrix.gguf)", store(imatrix.output));
  options.add("--output-format gguf|dat", "dat is the older one (gguf)",
              [&imatrix](std::string_view text) { imatrix.is_old_format = parse_choice(text, {"gguf", "dat"}) == 1; });
  options.add("--process-output", "have an entry for the head too", store(imatrix.keeps_head));
  options.add("--sensitivity", "also measure what `puna quantize --target-size` needs",
              store(imatrix.wants_sensitivities));
  options.add("--show-statistics", "describe the entries of --in-file, and write nothing",
              store(imatrix.shows_statistics));
  options.accept("the file is written once, at the end", {"-ofreq --output-frequency N", "--save-frequency N"});
  options.accept("`puna perplexity` measures that", {"--ppl !--no-ppl"});
  add_calibration_options(options, imatrix.text);
  add_text_options(options, imatrix.text);
  add_log_options(options);
}

void show_statistics(const Importance& importance) {
  write_output(
      fmt::format("{:<40} {:>10} {:>12} {:>12} {:>12}\n", "tensor", "rows", "mean square", "top share", "sensitivity"));
  for (const auto& [name, entry] : importance.entries) {
    const double sum = std::reduce(entry.sums.begin(), entry.sums.end());
    const double rows = std::reduce(entry.counts.begin(), entry.counts.end());
    const double columns = static_cast<double>(entry.sums.size()) / static_cast<double>(entry.counts.size());
    const auto sensitivity = importance.sensitivities.find(name);
    write_output(
        fmt::format("{:<40} {:>10.0f} {:>12.4g} {:>12.4f} {:>12}\n", without_controls(name), rows, sum / rows / columns,
                    std::ranges::max(entry.sums) / sum,
                    sensitivity == importance.sensitivities.end() ? "" : fmt::format("{:.4g}", sensitivity->second)));
  }
}

/// A slip must not cost a model, an adapter or the text.
void require_replaceable(const fs::path& path) {
  try {
    if (fs::exists(path)) read_importance(path);
  } catch (const Error&) {
    fail("{} exists and is not an importance matrix, so it is left as it is", path.string());
  }
  const AtomicFile trial(path);
}

void measure(const ImatrixOptions& imatrix, Importance& importance) {
  const Checkpoint checkpoint = open_checkpoint(imatrix.model.resolve());
  importance.check(checkpoint);
  if (imatrix.text.file.empty()) return;
  const bool had_head =
      importance.entries.contains("output.weight") || importance.entries.contains("token_embd.weight");
  calibrate(checkpoint, imatrix.text, imatrix.wants_sensitivities, importance);
  if (imatrix.keeps_head || imatrix.wants_sensitivities || had_head) return;
  for (const char* head : {"output.weight", "token_embd.weight"}) importance.entries.erase(head);
}

}  // namespace

void imatrix(OptionTable& options) {
  ImatrixOptions imatrix;
  add_imatrix_options(options, imatrix);
  if (!options.parse()) return;
  if (imatrix.text.lists_devices) return write_output(describe_devices());
  if (imatrix.text.file.empty() && (imatrix.inputs.empty() || imatrix.wants_sensitivities))
    fail_usage("there is no text; name one with -f");
  if (imatrix.shows_statistics && imatrix.inputs.empty())
    fail_usage("--show-statistics describes the files of --in-file");
  if (imatrix.wants_sensitivities && imatrix.is_old_format) fail_usage("the dat format has no room for sensitivities");
  Importance importance;
  for (const std::string& input : imatrix.inputs) importance.add(read_importance(input));
  if (imatrix.shows_statistics) return show_statistics(importance);
  require_replaceable(imatrix.output);
  if (!imatrix.text.file.empty() || options.given("-m") || options.given("-hf")) measure(imatrix, importance);
  for (const auto& [name, entry] : importance.entries) {
    if (const auto unused = std::ranges::count(entry.counts, 0); unused > 0)
      log::warning("the text never reached {} of the {} experts of {}; a longer or more varied one may", unused,
                   entry.counts.size(), quote(name));
  }
  (imatrix.is_old_format ? write_old_importance : write_importance)(importance, imatrix.output);
  write_output(imatrix.output.string() + "\n");
}

}  // namespace puna::cli
