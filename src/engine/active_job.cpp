#include "engine/active_job.h"

#include <algorithm>

namespace puna {

ActiveJob::ActiveJob(Job job, uint64_t number)
    : Job(std::move(job)),
      id(number),
      prompt_size(tokens.size()),
      wanted_from(wanted == Wanted::none   ? prompt_size
                  : wanted == Wanted::last ? prompt_size - 1
                                           : first_wanted) {}

std::span<const Token> ActiveJob::reusable() const {
  return std::span(tokens).first(std::min(wanted_from, tokens.size() - 1));
}

std::optional<Sequence> ActiveJob::find_state(PrefixTree& prefixes) const {
  std::optional<Sequence> state = prefixes.find(reusable(), options.adapter_scales);
  while (const PlacedImage* cut = state ? image_across(images, state->length()) : nullptr)
    state = prefixes.find(std::span(tokens).first(cut->first), options.adapter_scales);
  return state;
}

size_t ActiveJob::next_snapshot(size_t interval) const {
  size_t next = tokens.size();
  const size_t periodic = interval == 0 ? 0 : (length() / interval + 1) * interval;
  // Another question may follow the same images.
  const size_t after_images = images.empty() ? 0 : images.back().end();
  // The same prompt again must compute its last token, for the logits.
  for (size_t position : {snapshot_at.value_or(0), branch_at, prompt_size - 1, periodic, after_images}) {
    if (const PlacedImage* cut = image_across(images, position)) position = cut->end();
    if (position > length()) next = std::min(next, position);
  }
  return next;
}

size_t ActiveJob::stop_by_images(size_t stop, bool keeps_whole, size_t furthest) const {
  const PlacedImage* image = first_image_within(images, length(), stop);
  if (image == nullptr) return stop;
  if (const PlacedImage* next = first_image_within(images, image->end(), stop)) return next->first;
  if (!keeps_whole || stop >= image->end()) return stop;
  return image->end() <= furthest ? image->end() : image->first;
}

void ActiveJob::encode_image(ImageEncoder& encoder) {
  const PlacedImage* image = first_image_within(images, length(), length() + planned);
  const std::shared_ptr<const Image> wanted_pixels = image == nullptr ? nullptr : image->pixels;
  if (wanted_pixels == encoded_) return;
  features = image == nullptr ? nullptr : std::make_shared<const std::vector<float>>(encoder.encode(*wanted_pixels));
  encoded_ = wanted_pixels;
}

Chunk ActiveJob::chunk(bool is_causal) {
  planned_from = length();
  if (!drafts.empty()) {
    drafted_chunk_.assign(1, tokens.back());
    drafted_chunk_.insert(drafted_chunk_.end(), drafts.begin(), drafts.end());
    return {.sequence = &*sequence,
            .tokens = drafted_chunk_,
            .wanted = Wanted::all,
            .drafts = drafts.size(),
            .images = images};
  }
  const size_t stop = length() + planned;
  Wanted which = stop <= wanted_from ? Wanted::none : stop == wanted_from + 1 ? Wanted::last : Wanted::all;
  if (!is_causal) which = wanted;
  return {.sequence = &*sequence,
          .tokens = std::span(tokens).subspan(length(), planned),
          .wanted = which,
          .segments = segments.empty() ? std::span<const int32_t>() : std::span(segments).subspan(length(), planned),
          .features = features ? std::span(*features) : std::span<const float>(),
          .images = images};
}

std::optional<Token> ActiveJob::give_row(Decoder& decoder, size_t row, size_t index) {
  const size_t largest = decoder.width(Output::largest) / 2;
  const bool is_last = index + 1 == tokens.size();
  const bool takes_largest = is_last && largest > 0 && listener->largest_needed() <= largest;
  const std::span<const float> values = decoder.read(takes_largest ? Output::largest : output, row, 1);
  wanted_from = index + 1;
  const std::optional<Token> next =
      takes_largest
          ? listener->accept_largest({reinterpret_cast<const Token*>(values.data()), largest}, values.subspan(largest))
          : listener->accept(index, values);
  if (next) tokens.push_back(*next);
  has_generated |= next.has_value();
  return next;
}

void ActiveJob::deliver(Decoder& decoder, size_t first_row, size_t count, Wanted which) {
  if (!has_generated) listener->report({prompt_size, std::min(cached.value_or(0), length()), length()});
  const size_t first = which == Wanted::first ? planned_from : length() - count;
  for (size_t row = 0; row < count; ++row) {
    // After a pause, tokens may be computed a second time.
    if (first + row >= wanted_from) give_row(decoder, first_row + row, first + row);
  }
  is_done = remaining() == 0;
}

void ActiveJob::verify(Decoder& decoder, size_t first_row) {
  size_t accepted = 0;
  for (;; ++accepted) {
    const std::optional<Token> next = give_row(decoder, first_row + accepted, tokens.size() - 1);
    is_done = !next;
    if (is_done || accepted == drafts.size()) break;
    if (drafting.is_from_model) drafting.model_record.add(next == drafts[accepted]);
    if (next != drafts[accepted]) break;
  }
  end.drafted_tokens += drafts.size();
  end.accepted_tokens += accepted;
  if (before_drafts && accepted < drafts.size()) {
    // The accepted tokens are read again with the next one, which costs rows but no step.
    sequence = before_drafts;
  } else {
    sequence->keep(accepted);
  }
  drop_drafts();
}

void ActiveJob::drop_drafts() {
  drafts.clear();
  before_drafts.reset();
}

void ActiveJob::shift() {
  const size_t full = tokens.size() - 1;
  // Keeping nearly everything would make each token a new prompt.
  size_t keep = std::min(options.shift_keeping.value_or(0), full * 3 / 4);
  size_t rest = keep + (full - keep + 1) / 2;
  if (const PlacedImage* cut = image_across(images, keep)) keep = cut->first;
  if (const PlacedImage* cut = image_across(images, rest)) rest = cut->end();
  const size_t dropped = rest - keep;
  std::erase_if(images, [&](const PlacedImage& image) { return image.first >= keep && image.first < rest; });
  for (PlacedImage& image : images) image.first -= image.first >= rest ? dropped : 0;
  const auto first = tokens.begin() + static_cast<ptrdiff_t>(keep);
  tokens.erase(first, first + static_cast<ptrdiff_t>(dropped));
  end.shifted_tokens += dropped;
  wanted_from -= dropped;
  prompt_size = std::min(prompt_size, keep + 1);
  snapshot_at = keep;
  drafting = {};
}

}  // namespace puna
