#include "engine/active_job.h"

#include <algorithm>

namespace puna {

ActiveJob::ActiveJob(Job job, uint64_t number)
    : Job(std::move(job)),
      id(number),
      prompt_size(tokens.size()),
      wanted_from(wanted == Wanted::none   ? prompt_size
                  : wanted == Wanted::last ? prompt_size - 1
                                           : 0) {}

std::span<const Token> ActiveJob::reusable() const {
  return std::span(tokens).first(std::min(wanted_from, tokens.size() - 1));
}

size_t ActiveJob::next_snapshot(size_t interval) const {
  size_t next = tokens.size();
  const size_t periodic = interval == 0 ? 0 : (length() / interval + 1) * interval;
  // The same prompt again must compute its last token, for the logits.
  for (const size_t position : {snapshot_at.value_or(0), branch_at, prompt_size - 1, periodic}) {
    if (position > length()) next = std::min(next, position);
  }
  return next;
}

Chunk ActiveJob::chunk(bool is_causal) {
  const size_t stop = length() + planned;
  Wanted which = stop <= wanted_from ? Wanted::none : stop == wanted_from + 1 ? Wanted::last : Wanted::all;
  if (!is_causal) which = wanted;
  return {&*sequence, std::span(tokens).subspan(length(), planned), which,
          segments.empty() ? std::span<const int32_t>() : std::span(segments).subspan(length(), planned)};
}

void ActiveJob::deliver(Decoder& decoder, size_t first_row, size_t count, Wanted which) {
  if (!has_generated) listener->report({prompt_size, std::min(cached.value_or(0), length()), length()});
  const size_t largest = decoder.width(Output::largest) / 2;
  const bool takes_largest = which == Wanted::last && remaining() == 0 && listener->largest_needed() <= largest;
  const Output kind = takes_largest ? Output::largest : output;
  const size_t width = decoder.width(kind);
  size_t index = which == Wanted::last ? length() - 1 : length() - planned;
  for (std::span<const float> rows = decoder.read(kind, first_row, count); !rows.empty();
       rows = rows.subspan(width), ++index) {
    // After a pause, tokens may be computed a second time.
    if (index < wanted_from) continue;
    wanted_from = index + 1;
    const std::optional<Token> next =
        takes_largest
            ? listener->accept_largest({reinterpret_cast<const Token*>(rows.data()), largest}, rows.subspan(largest))
            : listener->accept(index, rows.first(width));
    if (next) {
      tokens.push_back(*next);
      has_generated = true;
    }
  }
}

void ActiveJob::shift() {
  const size_t full = tokens.size() - 1;
  // Keeping nearly everything would make each token a new prompt.
  const size_t keep = std::min(options.shift_keeping.value_or(0), full * 3 / 4);
  const size_t dropped = (full - keep + 1) / 2;
  const auto first = tokens.begin() + static_cast<ptrdiff_t>(keep);
  tokens.erase(first, first + static_cast<ptrdiff_t>(dropped));
  end.shifted_tokens += dropped;
  wanted_from -= dropped;
  prompt_size = std::min(prompt_size, keep + 1);
  snapshot_at = keep;
}

}  // namespace puna
