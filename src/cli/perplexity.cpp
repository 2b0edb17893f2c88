#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/progress.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "cli/shared_options.h"
#include "cli/text_options.h"
#include "cli/user_text.h"
#include "cli/verbs.h"
#include "models/open_checkpoint.h"
#include "tools/base_file.h"
#include "tools/scores.h"

namespace puna::cli {
namespace {

namespace fs = std::filesystem;

using Scores = std::vector<TokenScore>;
/// The base's log-probabilities in a chunk.
using Base = std::function<std::vector<float>(size_t chunk)>;

struct PerplexityOptions {
  ModelReference model;
  TextOptions text;
  std::string base_model;
  fs::path base_file;
  bool reads_base_file = false;
};

void add_perplexity_options(OptionTable& options, PerplexityOptions& perplexity) {
  add_model_options(options, perplexity.model);
  options.add("-f --file FILE", "the text, or - for standard input", store(perplexity.text.file));
  options.add("--base MODEL", "also compare with this model, which is in memory beside it",
              store(perplexity.base_model));
  options.add("--kl-divergence-base --save-all-logits FILE", "save the log-probabilities, as a base for other runs",
              store(perplexity.base_file));
  options.one_of({"--base", "--kl-divergence-base"});
  options.add("--kl-divergence", "compare with that file instead, on its text", store(perplexity.reads_base_file));
  options.refuse("only texts are scored; run lm-evaluation-harness against `puna serve`",
                 {"--hellaswag", "--hellaswag-tasks N", "--winogrande", "--winogrande-tasks N", "--multiple-choice",
                  "--multiple-choice-tasks N"});
  options.refuse("chunks do not overlap, and the report has one form", {"--ppl-stride N =0", "--ppl-output-type N =0"});
  add_text_options(options, perplexity.text);
  add_log_options(options);
}

Estimate exponential(const Estimate& logarithm) {
  return {std::exp(logarithm.mean), std::exp(logarithm.mean) * logarithm.error};
}

Estimate perplexity_of(const Scores& scores) {
  return exponential(estimate(scores, [](const TokenScore& score) -> double { return score.loss; }));
}

/// Scripts look for llama-perplexity's labels.
void report_comparison(Scores scores) {
  const auto show = [](std::string_view label, const Estimate& value, std::string_view unit = "") {
    write_output(fmt::format("{}: {:10.6f} ± {:10.6f}{}\n", label, value.mean, value.error, unit));
  };
  show("Mean PPL(Q)                   ", perplexity_of(scores));
  show("Mean PPL(base)                ",
       exponential(estimate(scores, [](const TokenScore& score) -> double { return score.base_loss; })));
  show("Mean PPL(Q)/PPL(base)         ",
       exponential(estimate(scores, [](const TokenScore& score) -> double { return score.loss - score.base_loss; })));
  show("Mean    KLD", estimate(scores, [](const TokenScore& score) -> double { return score.divergence; }));
  std::ranges::sort(scores, {}, &TokenScore::divergence);
  for (const auto& [label, share] :
       {std::pair("Maximum", 1.0), {"99.9%", 0.999}, {"99.0%", 0.99}, {"95.0%", 0.95}, {"Median", 0.5}})
    write_output(fmt::format("{:<7} KLD: {:10.6f}\n", label,
                             scores[std::lround(share * static_cast<double>(scores.size() - 1))].divergence));
  show("Same top p", estimate(scores, [](const TokenScore& score) { return score.has_same_top ? 100.0 : 0; }), " %");
}

/// `score_chunk` gives a chunk's scores.
Scores score_all(const TextChunks& chunks, const std::function<Scores(size_t)>& score_chunk) {
  Scores all;
  Progress progress("scoring", chunks.tokens.size(), 0, Progress::Unit::tokens);
  for (size_t chunk = 0; chunk < chunks.count(); ++chunk) {
    std::ranges::copy(score_chunk(chunk), std::back_inserter(all));
    progress.clear();
    write_output(fmt::format("[{}]{:.4f}\n", chunk + 1, perplexity_of(all).mean));
    progress.advance(chunks.size);
  }
  const Estimate result = perplexity_of(all);
  write_output(fmt::format("Final estimate: PPL = {:.4f} +/- {:.5f}\n", result.mean, result.error));
  return all;
}

void score(TextModel& model, const TextChunks& chunks, size_t threads, const Base& base = nullptr) {
  Scorer scorer(model, chunks, threads);
  const std::unique_ptr<Decoder> decoder = model.load(model.program());
  Scores scores = score_all(
      chunks, [&](size_t chunk) { return scorer.score(*decoder, chunk, base ? base(chunk) : std::vector<float>()); });
  if (base) report_comparison(std::move(scores));
}

void save_base(TextModel& model, const TextChunks& chunks, size_t threads, const fs::path& path) {
  Scorer scorer(model, chunks, threads);
  const std::unique_ptr<Decoder> decoder = model.load(model.program());
  decoder->check(chunks.tokens);
  const InterruptScope scope(InterruptScope::Also::termination);
  BaseWriter writer(path, chunks, model.vocabulary_size());
  log::info("the file will take {}; --base needs none", format_bytes(chunks.tokens.size() * model.vocabulary_size()));
  score_all(chunks, [&](size_t chunk) {
    if (scope.interrupted()) fail("interrupted; no file was written");
    const std::vector<float> rows = scorer.log_probabilities(*decoder, chunk);
    writer.write(rows);
    Scores scores(chunks.scored_rows());
    for (size_t row = 0; row < scores.size(); ++row)
      scores[row].loss =
          -rows[row * model.vocabulary_size() + static_cast<size_t>(chunks[chunk][chunks.first_scored() + row + 1])];
    return scores;
  });
  writer.commit();
}

void require_same_vocabulary(size_t own, size_t base) {
  if (own != base) fail("the model has {} tokens and the base has {}, so they cannot be compared", own, base);
}

void compare_with_file(PerplexityOptions& perplexity, const fs::path& path) {
  const BaseReader base(perplexity.base_file);
  TextChunks chunks = base.chunks();
  chunks.tokens.resize(std::min(chunks.count(), perplexity.text.chunks.most) * chunks.size);
  perplexity.text.load.context = chunks.size;
  TextModel model(open_checkpoint(path), perplexity.text.load);
  require_same_vocabulary(model.vocabulary_size(), base.vocabulary_size());
  score(model, chunks, perplexity.text.load.hardware.cpu.threads,
        [&](size_t chunk) { return base.log_probabilities(chunk); });
}

void compare_with_model(const PerplexityOptions& perplexity, TextModel& model, const TextChunks& chunks,
                        std::string_view text) {
  // The other options are what is being compared.
  const LoadOptions load{.context = chunks.size, .hardware = perplexity.text.load.hardware};
  TextModel base(open_checkpoint(ModelReference{.name = perplexity.base_model,
                                                .hub = {perplexity.model.hub.offline, perplexity.model.hub.token}}
                                     .resolve()),
                 load);
  require_same_vocabulary(model.vocabulary_size(), base.vocabulary_size());
  if (base.cut(text, perplexity.text.chunks).tokens != chunks.tokens)
    fail("the model and the base cut the text into different tokens, so they cannot be compared");
  Scorer scorer(base, chunks, load.hardware.cpu.threads);
  const std::unique_ptr<Decoder> decoder = base.load(base.program());
  score(model, chunks, load.hardware.cpu.threads,
        [&](size_t chunk) { return scorer.log_probabilities(*decoder, chunk); });
}

}  // namespace

void perplexity(OptionTable& options) {
  PerplexityOptions perplexity;
  add_perplexity_options(options, perplexity);
  if (!options.parse()) return;
  const TextOptions& text = perplexity.text;
  if (text.lists_devices) return write_output(describe_devices());
  const bool reads_file = perplexity.reads_base_file && perplexity.base_model.empty();
  if (reads_file && perplexity.base_file.empty())
    fail_usage("--kl-divergence needs --kl-divergence-base FILE or --base MODEL");
  if (!reads_file && text.file.empty()) fail_usage("there is no text; name one with -f");
  const fs::path path = perplexity.model.resolve();
  if (reads_file) return compare_with_file(perplexity, path);
  // A forgotten --kl-divergence must not cost the hours that the base took.
  if (fs::exists(perplexity.base_file))
    fail("{} exists; add --kl-divergence to compare with it, or remove it to write it again",
         perplexity.base_file.string());
  const std::string words = read_user_text(text.file);
  TextModel model(open_checkpoint(path), text.load);
  const TextChunks chunks = model.cut(words, text.chunks);
  if (!perplexity.base_model.empty()) return compare_with_model(perplexity, model, chunks, words);
  const size_t threads = text.load.hardware.cpu.threads;
  perplexity.base_file.empty() ? score(model, chunks, threads)
                               : save_base(model, chunks, threads, perplexity.base_file);
}

}  // namespace puna::cli
