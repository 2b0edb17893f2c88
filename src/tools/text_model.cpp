#include "tools/text_model.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "models/model.h"

namespace puna {
namespace {

/// The logits of a whole batch would take hundreds of megabytes.
constexpr size_t step_outputs = 128;

}  // namespace

TextModel::TextModel(Checkpoint checkpoint, const LoadOptions& options)
    : tokenizer_(options.changes.apply_overrides(checkpoint.metadata)), team_(options.hardware) {
  limits_.context = options.context > 0 ? options.context : std::min<size_t>(512, trained_context(checkpoint));
  if (limits_.context < 4) fail_usage("a chunk should have at least 4 tokens, but the context is {}", limits_.context);
  if (limits_.context > trained_context(checkpoint))
    log::warning("the model was trained for {} tokens, fewer than a chunk has", trained_context(checkpoint));
  limits_.batch_tokens = std::min(options.batch_tokens, limits_.context);
  limits_.output_rows = std::min(step_outputs, limits_.batch_tokens);
  options.changes.attach_adapters(checkpoint);
  program_ = record_model(checkpoint, limits_.context, options.cache_types);
  program_.adapter_scales = options.changes.adapter_scales();
  if (!program_.outputs.contains("logits") || program_.has_encoder())
    fail("this needs a model that continues a text, not an encoder or a model that has one");
}

TextChunks TextModel::cut(std::string_view text, const ChunkOptions& options) const {
  TextChunks chunks{limits_.context, tokenizer_.special().prefix};
  std::ranges::copy(tokenizer_.encode(text, {.parse_special = options.parses_special}),
                    std::back_inserter(chunks.tokens));
  if (chunks.count() <= options.skipped) {
    fail("the text has {} tokens, but needs {} with chunks of {}; -c sets their size", chunks.tokens.size(),
         (options.skipped + 1) * chunks.size, chunks.size);
  }
  chunks.tokens.erase(chunks.tokens.begin(),
                      chunks.tokens.begin() + static_cast<ptrdiff_t>(options.skipped * chunks.size));
  chunks.tokens.resize(std::min(chunks.count(), options.most) * chunks.size);
  return chunks;
}

std::unique_ptr<Decoder> TextModel::load(Program program) {
  return team_.load({}, std::move(program), {.limits = limits_}, [](const Plan& /*plan*/) {});
}

std::unique_ptr<Decoder> TextModel::load_next(Program program) {
  Hardware& hardware = team_.hardware();
  std::exchange(is_placed_, true) ? hardware.place_again(program) : hardware.place(program, limits_);
  return std::make_unique<Decoder>(std::move(program), hardware.devices(), limits_);
}

void TextModel::read(Decoder& decoder, std::span<const Token> chunk, size_t first_wanted,
                     const TakeLogits& take) const {
  std::vector<Token> tokens(chunk.begin(), chunk.end() - 1);
  if (!tokenizer_.special().prefix.empty()) tokens.front() = tokenizer_.special().prefix.front();
  Sequence sequence = decoder.new_sequence();
  while (sequence.length() < tokens.size()) {
    const size_t done = sequence.length();
    const bool is_wanted = done >= first_wanted;
    const size_t count = is_wanted ? std::min(limits_.output_rows, tokens.size() - done)
                                   : std::min(limits_.batch_tokens, first_wanted - done);
    const Chunk step{&sequence, std::span(tokens).subspan(done, count), is_wanted ? Wanted::all : Wanted::none};
    const std::span<const float> logits = decoder.step({&step, 1});
    if (is_wanted) take(done, logits);
  }
}

}  // namespace puna
