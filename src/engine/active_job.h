#pragma once

#include <cstdint>
#include <optional>

#include "engine/image_encoder.h"
#include "engine/job.h"
#include "engine/lookup.h"
#include "engine/prefix_tree.h"

namespace puna {

/// What is kept for a job in order to guess its tokens.
struct Drafting {
  Lookup lookup;
  std::optional<Sequence> model_state;  // in the draft model, of tokens that are sure
  std::vector<float> hidden;            // for the model's own head, of the last token that was read, if it is known
  Record model_record{0.75};
  bool is_from_model = false;  // of the present drafts
};

/// A job that the scheduler has taken, and how far it has come. Its tokens grow as it generates.
struct ActiveJob : Job {
  ActiveJob(Job job, uint64_t number);

  size_t length() const { return sequence ? sequence->length() : 0; }
  size_t remaining() const { return tokens.size() - length(); }
  bool is_decoding() const { return has_generated && remaining() == 1; }
  /// The longest cached start of its tokens that ends within no image.
  std::optional<Sequence> find_state(PrefixTree& prefixes) const;
  /// The tokens whose state may come from the cache, since their outputs are not wanted.
  std::span<const Token> reusable() const;
  /// The next length at which a snapshot is due, or the end of its tokens.
  size_t next_snapshot(size_t interval) const;
  /// Where a step that would read up to `stop` ends instead, so that it holds only one image. If `keeps_whole`, it
  /// goes on to that image's end, or stops before it where that is past `furthest`.
  size_t stop_by_images(size_t stop, bool keeps_whole, size_t furthest) const;
  /// Encodes any image among its `planned` tokens, unless the last step has.
  void encode_image(ImageEncoder& encoder);

  /// Its `planned` tokens, which include its drafts.
  Chunk chunk(bool is_causal);
  /// Gives the listener the `count` rows that the chunk produced, and takes the next token.
  void deliver(Decoder& decoder, size_t first_row, size_t count, Wanted which);
  /// The same for a chunk with drafts: it takes tokens for as long as they are the drafts.
  void verify(Decoder& decoder, size_t first_row);
  void drop_drafts();
  /// Drops the older half of its tokens, apart from those that it keeps. Its state must be gone.
  void shift();

  uint64_t id;
  size_t prompt_size;
  size_t wanted_from;                // the first token whose output is still to come
  std::optional<Sequence> sequence;  // while it runs
  std::optional<size_t> cached;      // once it has started
  size_t branch_at = 0;              // where it parts from earlier prompts, as the next one may too
  size_t planned = 0;                // tokens in the coming step
  Wanted planned_outputs = Wanted::none;
  size_t planned_from = 0;        // its length before that step
  bool is_worth_caching = false;  // after that step
  bool has_generated = false;
  bool is_done = false;
  JobEnd end;

  std::vector<Token> drafts;  // for the coming step
  Drafting drafting;
  std::optional<Sequence> before_drafts;  // of a recurrent model, which cannot take them back otherwise

 private:
  std::optional<Token> give_row(Decoder& decoder, size_t row, size_t index);

  std::vector<Token> drafted_chunk_;
  std::shared_ptr<const Image> encoded_;  // whose rows `features` holds
};

}  // namespace puna
