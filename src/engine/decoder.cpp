#include "engine/decoder.h"

#include <algorithm>

#include "base/error.h"
#include "engine/memory_plan.h"

namespace puna {
namespace {

Value find_output(const Program& program, std::string_view name) {
  const auto output = program.outputs.find(name);
  return output == program.outputs.end() ? Value() : output->second;
}

size_t count_ids(const Program& program, std::string_view name) {
  const auto input = program.inputs.find(name);
  return input == program.inputs.end() ? 1 : program.id_counts.at(input->second.id);
}

}  // namespace

Decoder::Decoder(Program program, std::span<Device* const> devices, const DecoderLimits& limits)
    : Decoder(plan_within_memory(std::move(program), devices, limits), limits) {}

Decoder::Decoder(Plan plan, const DecoderLimits& limits)
    : limits_(limits),
      group_blocks_(count_blocks(plan.program, limits)),
      executor_(std::move(plan), group_blocks_),
      pool_(executor_, group_blocks_),
      outputs_{find_output(executor_.program(), "logits"), find_output(executor_.program(), "embeddings"),
               find_output(executor_.program(), "scores"), find_output(executor_.program(), "largest")},
      vocabulary_size_(count_ids(executor_.program(), "tokens")),
      segment_count_(count_ids(executor_.program(), "segments")) {
  for (auto* rows : {&tokens_, &positions_, &segments_, &output_rows_}) rows->reserve(limits.batch_tokens);
  places_.reserve(limits.batch_tokens);
}

void Decoder::check(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= vocabulary_size_) {
      fail("token {} is outside the vocabulary of {}", token, vocabulary_size_);
    }
  }
}

void Decoder::check(std::span<const Chunk> chunks) const {
  if (chunks.size() > limits_.sequences) fail("a step takes {} sequences, not {}", limits_.sequences, chunks.size());
  size_t total = 0;
  size_t wanted = 0;
  for (const Chunk& chunk : chunks) {
    if (chunk.tokens.empty()) fail("there are no tokens to process");
    if (std::ranges::count(chunks, chunk.sequence, &Chunk::sequence) > 1) fail("a sequence is twice in one step");
    if (const size_t length = chunk.sequence->length() + chunk.tokens.size(); length > limits_.context) {
      fail("{} tokens do not fit in the context of {}", length, limits_.context);
    }
    if (!is_causal() && chunk.sequence->length() > 0) fail("an encoder cannot continue a sequence");
    check(chunk.tokens);
    total += chunk.tokens.size();
    wanted += chunk.wanted == Wanted::all ? chunk.tokens.size() : chunk.wanted == Wanted::none ? 0 : 1;
  }
  if (total > limits_.batch_tokens) fail("a step takes {} tokens, not {}", limits_.batch_tokens, total);
  if (wanted > limits_.output_rows) fail("a step gives {} rows, not {}", limits_.output_rows, wanted);
}

void Decoder::write_input(std::string_view name, std::span<const std::byte> bytes) {
  // A model records only the inputs that it reads: a recurrent one has no positions.
  const auto input = executor_.program().inputs.find(name);
  if (input != executor_.program().inputs.end()) executor_.write(input->second, bytes);
}

void Decoder::add_rows(const Chunk& chunk, size_t slot) {
  const auto& [sequence, tokens, wanted, segments, drafts] = chunk;
  sequence->reserve(tokens.size());
  for (size_t group = 0; group < pool_.groups().size(); ++group) {
    executor_.write(pool_.groups()[group].blocks, std::as_bytes(sequence->blocks(group)), slot);
  }
  for (size_t offset = 0; offset < tokens.size(); ++offset) {
    const auto index = static_cast<int32_t>(sequence->length() + offset);
    if (wanted == Wanted::all || (wanted == Wanted::first && offset == 0) ||
        (wanted == Wanted::last && offset + 1 == tokens.size())) {
      output_rows_.push_back(static_cast<int32_t>(tokens_.size()));
    }
    tokens_.push_back(tokens[offset]);
    positions_.push_back(index);
    // A model with one kind of segment uses it for both texts.
    segments_.push_back(segments.empty() ? 0
                                         : std::clamp(segments[offset], 0, static_cast<int32_t>(segment_count_) - 1));
    places_.push_back({.sequence = static_cast<int32_t>(slot),
                       .index = index,
                       .key_end = is_causal() ? index + 1 : static_cast<int32_t>(tokens.size())});
  }
}

std::span<const float> Decoder::read(Output output, size_t first_row, size_t most_rows) {
  if (width(output) == 0) return {};
  return executor_.read(outputs_[static_cast<size_t>(output)], first_row, most_rows);
}

void Decoder::run(std::span<const Chunk> chunks) {
  check(chunks);
  for (auto* rows : {&tokens_, &positions_, &segments_, &output_rows_}) rows->clear();
  places_.clear();
  for (size_t slot = 0; slot < chunks.size(); ++slot) add_rows(chunks[slot], slot);
  write_input("segments", std::as_bytes(std::span(segments_)));
  write_input("tokens", std::as_bytes(std::span(tokens_)));
  write_input("positions", std::as_bytes(std::span(positions_)));
  write_input("places", std::as_bytes(std::span(places_)));
  write_input("output_rows", std::as_bytes(std::span(output_rows_)));
  executor_.run({.tokens = tokens_.size(), .outputs = output_rows_.size(), .sequences = chunks.size()});
  for (const Chunk& chunk : chunks) chunk.sequence->advance(chunk.tokens.size() - chunk.drafts);
}

std::span<const float> Decoder::step(std::span<const Chunk> chunks) {
  run(chunks);
  return read(Output::logits);
}

std::span<const float> Decoder::extend(Sequence& sequence, std::span<const Token> tokens) {
  for (; tokens.size() > limits_.batch_tokens; tokens = tokens.subspan(limits_.batch_tokens)) {
    const Chunk chunk{&sequence, tokens.first(limits_.batch_tokens), Wanted::none};
    run({&chunk, 1});
  }
  const Chunk chunk{&sequence, tokens, Wanted::last};
  return step({&chunk, 1});
}

}  // namespace puna
