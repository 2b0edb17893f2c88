#include "engine/decoder.h"

#include <algorithm>

#include "base/error.h"
#include "engine/memory_plan.h"
#include "program/executor.h"

namespace puna {
namespace {

/// By Output.
std::array<Value, 9> find_outputs(const Program& program) {
  constexpr std::array names = {"logits",  "embeddings", "scores",      "source_keys", "source_queries",
                                "largest", "hidden",     "head_logits", "head_hidden"};
  std::array<Value, names.size()> outputs;
  std::ranges::transform(names, outputs.begin(), [&](const char* name) {
    const auto output = program.outputs.find(name);
    return output == program.outputs.end() ? Value() : output->second;
  });
  return outputs;
}

size_t count_ids(const Program& program, std::string_view name) {
  const auto input = program.inputs.find(name);
  return input == program.inputs.end() ? 1 : program.id_counts.at(input->second.id);
}

size_t feature_width(const Program& program) {
  const auto input = program.inputs.find("features");
  return input == program.inputs.end() ? 0 : input->second.width;
}

std::unique_ptr<Runner> load(Plan plan, const DecoderLimits& limits) {
  const std::vector<size_t> blocks = count_blocks(plan.program, limits);
  return std::make_unique<Executor>(std::move(plan), blocks);
}

}  // namespace

Decoder::Decoder(Program program, std::span<Device* const> devices, const DecoderLimits& limits)
    : Decoder(load(plan_within_memory(std::move(program), devices, limits), limits), limits) {}

Decoder::Decoder(std::unique_ptr<Runner> runner, const DecoderLimits& limits)
    : limits_(limits),
      runner_(std::move(runner)),
      pool_(*runner_, count_blocks(runner_->program(), limits)),
      image_inputs_(*runner_),
      outputs_(find_outputs(runner_->program())),
      vocabulary_size_(count_ids(runner_->program(), "tokens")),
      segment_count_(count_ids(runner_->program(), "segments")),
      feature_width_(feature_width(runner_->program())) {
  for (auto* rows : {&tokens_, &positions_, &segments_, &output_rows_, &source_holders_})
    rows->reserve(limits.batch_tokens);
  for (auto* rows : {&places_, &other_places_}) rows->reserve(limits.batch_tokens);
  adapter_scales_.reserve(limits.batch_tokens * runner_->program().adapter_scales.size());
}

size_t Decoder::source_length(std::span<const Token> tokens) const {
  if (!has_encoder()) return 0;
  const std::optional<Token> start = reply_start();
  const auto reply = std::ranges::find_if(tokens, [&](Token token) { return start ? token == *start : token >= 0; });
  return static_cast<size_t>(reply - tokens.begin());
}

bool Decoder::can_start(std::span<const Token> tokens) const {
  return !has_encoder() || (source_length(tokens) > 0 && source_length(tokens) < tokens.size());
}

void Decoder::check(std::span<const Token> tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || static_cast<size_t>(token) >= vocabulary_size_) {
      fail("token {} is outside the vocabulary of {}", token, vocabulary_size_);
    }
  }
}

void Decoder::check_features(const Chunk& chunk) const {
  const Sequence& sequence = *chunk.sequence;
  const size_t rows = sequence.length() == 0 ? source_length(chunk.tokens) : 0;
  if (rows > 0 && chunk.features.size() != rows * feature_width_) fail("the source lacks its features");
  const size_t reply = sequence.length() - sequence.source_length() + chunk.tokens.size() - rows;
  const Program& program = runner_->program();
  if (rows > count_ids(program, "source_positions") || reply > count_ids(program, "positions"))
    fail("the model lacks positions for a source of {} rows or a reply of {} tokens", rows, reply);
  check(chunk.tokens.subspan(rows));
}

void Decoder::check_image(const Chunk& chunk) const {
  const size_t begin = chunk.sequence->length();
  const size_t end = begin + chunk.tokens.size();
  const PlacedImage* image = first_image_within(chunk.images, begin, end);
  if (image == nullptr) return check(chunk.tokens);
  if (chunk.features.empty() || chunk.features.size() != image->grid.area() * image_inputs_.width())
    fail("an image lacks its features");
  if (needs_whole_images() && (image->first < begin || image->end() > end)) fail("an image must be read in one step");
  check(chunk.tokens.first(std::max(image->first, begin) - begin));
  check(chunk.tokens.last(end - std::min(image->end(), end)));
}

void Decoder::write_image(const Chunk& chunk) {
  const size_t length = chunk.sequence->length();
  const PlacedImage* image = first_image_within(chunk.images, length, length + chunk.tokens.size());
  if (image == nullptr) return;
  const size_t begin = std::max(image->first, length);
  const size_t end = std::min(image->end(), length + chunk.tokens.size());
  const size_t width = image_inputs_.width();
  image_inputs_.write_features(chunk.features.subspan((begin - image->first) * width, (end - begin) * width),
                               tokens_.size() + begin - length);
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
    if (chunk.sequence->length() == 0 && !can_start(chunk.tokens))
      fail("the model must read a source and the start of its reply in one step");
    feature_width_ > 0 ? check_features(chunk) : check_image(chunk);
    total += chunk.tokens.size();
    const size_t rows = chunk.tokens.size() - (chunk.sequence->length() == 0 ? source_length(chunk.tokens) : 0);
    wanted += chunk.wanted == Wanted::all ? rows : chunk.wanted == Wanted::none ? 0 : 1;
  }
  if (total > limits_.batch_tokens) fail("a step takes {} tokens, not {}", limits_.batch_tokens, total);
  if (wanted > limits_.output_rows) fail("a step gives {} rows, not {}", limits_.output_rows, wanted);
}

void Decoder::write_input(std::string_view name, std::span<const std::byte> bytes, size_t first_row) {
  // A model records only the inputs that it reads: a recurrent one has no positions.
  const auto input = runner_->program().inputs.find(name);
  if (input != runner_->program().inputs.end()) runner_->write(input->second, bytes, first_row);
}

void Decoder::clear_rows() {
  for (auto* rows : {&tokens_, &positions_, &segments_, &output_rows_, &source_holders_}) rows->clear();
  places_.clear();
  adapter_scales_.clear();
  sequences_ = 0;
  image_inputs_.start_step();
}

void Decoder::add_rows(const Sequence& sequence, size_t first, std::span<const Token> tokens, Wanted wanted,
                       bool sees_all, std::span<const PlacedImage> images) {
  const size_t slot = sequences_++;
  for (size_t group = 0; group < pool_.groups().size(); ++group) {
    runner_->write(pool_.groups()[group].blocks, std::as_bytes(sequence.blocks(group)), slot);
  }
  const AdapterScales& scales =
      sequence.adapter_scales().empty() ? runner_->program().adapter_scales : sequence.adapter_scales();
  for (size_t offset = 0; offset < tokens.size(); ++offset) {
    adapter_scales_.insert(adapter_scales_.end(), scales.begin(), scales.end());
    const auto index = static_cast<int32_t>(first + offset);
    if (wanted == Wanted::all || (wanted == Wanted::first && offset == 0) ||
        (wanted == Wanted::last && offset + 1 == tokens.size())) {
      output_rows_.push_back(static_cast<int32_t>(tokens_.size()));
    }
    // Gemma 4 looks an image's rows up in its other tables as the first token, its padding.
    tokens_.push_back(std::max(tokens[offset], 0));
    places_.push_back({.sequence = static_cast<int32_t>(slot),
                       .index = index,
                       .key_begin = static_cast<int32_t>(sequence.source_length()),
                       .key_end = sees_all ? static_cast<int32_t>(tokens.size()) : index + 1});
    positions_.push_back(image_inputs_.add_row(images, places_.back()) -
                         static_cast<int32_t>(sequence.source_length()));
  }
}

void Decoder::write_places() {
  write_input("places", std::as_bytes(std::span(places_)));
  const auto derive = [&](const auto& change) {
    other_places_.resize(places_.size());
    std::ranges::transform(places_, other_places_.begin(), change);
    return std::as_bytes(std::span(other_places_));
  };
  for (const StreamGroup& group : pool_.groups()) {
    if (const auto ratio = static_cast<int32_t>(group.ratio()); ratio > 1)
      runner_->write(group.streams.front().places, derive([&](const Place& place) { return place.coarsened(ratio); }));
  }
  if (source_holders_.empty()) return;
  write_input("source_places", derive([&](const Place& place) {
                return Place{source_holders_[place.sequence], place.index, 0, place.key_begin};
              }));
}

/// Forks of one source, such as the beams of a search, attend to it as one sequence, so that it is read only once.
void Decoder::share_sources(std::span<const Chunk> chunks) {
  for (size_t slot = 0; slot < chunks.size(); ++slot) {
    const Sequence& own = *chunks[slot].sequence;
    const bool is_fork = slot > 0 && own.blocks(0).front() == chunks[slot - 1].sequence->blocks(0).front();
    source_holders_.push_back(is_fork ? source_holders_.back() : static_cast<int32_t>(slot));
  }
}

void Decoder::run_rows(Stage stage) {
  write_input("segments", std::as_bytes(std::span(segments_)));
  write_input("tokens", std::as_bytes(std::span(tokens_)));
  write_input("positions", std::as_bytes(std::span(positions_)));
  if (stage == Stage::source) write_input("source_positions", std::as_bytes(std::span(positions_)));
  write_input("output_rows", std::as_bytes(std::span(output_rows_)));
  write_input("adapter_scales", std::as_bytes(std::span(adapter_scales_)));
  write_places();
  image_inputs_.finish_step();
  runner_->run({.tokens = tokens_.size(), .outputs = output_rows_.size(), .sequences = sequences_}, stage);
}

std::span<const float> Decoder::read(Output output, size_t first_row, size_t most_rows) {
  if (width(output) == 0) return {};
  return runner_->read(outputs_[static_cast<size_t>(output)], first_row, most_rows);
}

void Decoder::read_sources(std::span<const Chunk> chunks) {
  clear_rows();
  for (const Chunk& chunk : chunks) {
    if (chunk.sequence->length() > 0) continue;
    write_input("features", std::as_bytes(chunk.features), tokens_.size());
    add_rows(*chunk.sequence, 0, chunk.tokens.first(source_length(chunk.tokens)), Wanted::none, true);
  }
  if (sequences_ > 0) run_rows(Stage::source);
}

void Decoder::run(std::span<const Chunk> chunks) {
  check(chunks);
  for (const Chunk& chunk : chunks) chunk.sequence->reserve(chunk.tokens.size());
  if (has_encoder()) read_sources(chunks);
  clear_rows();
  for (const Chunk& chunk : chunks) {
    Sequence& sequence = *chunk.sequence;
    const size_t source = sequence.length() == 0 ? source_length(chunk.tokens) : 0;
    if (source > 0) sequence.advance_over_source(source);
    write_image(chunk);
    add_rows(sequence, sequence.length(), chunk.tokens.subspan(source), chunk.wanted, !is_causal(), chunk.images);
    // A model with one kind of segment uses it for both texts.
    for (const int32_t segment : chunk.segments)
      segments_.push_back(std::clamp(segment, 0, static_cast<int32_t>(segment_count_) - 1));
    segments_.resize(tokens_.size());
  }
  if (has_encoder()) share_sources(chunks);
  run_rows(Stage::main);
  for (int32_t slot = 0; const Chunk& chunk : chunks) {
    Sequence& sequence = *chunk.sequence;
    sequence.advance(std::ranges::equal_range(places_, slot++, {}, &Place::sequence).size() - chunk.drafts);
    if (!has_head()) sequence.leave_windows();
  }
}

void Decoder::run_head(std::span<const HeadChunk> chunks) {
  clear_rows();
  for (const HeadChunk& chunk : chunks) {
    for (const Token token : chunk.next_tokens) {
      if (is_text(token)) check({&token, 1});
    }
    write_input("hidden", std::as_bytes(chunk.hidden), tokens_.size());
    add_rows(*chunk.sequence, chunk.first, chunk.next_tokens, chunk.wanted, false, chunk.images);
  }
  run_rows(Stage::head);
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
