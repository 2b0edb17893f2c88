#include "speech/cues.h"

#include <algorithm>

#include "base/strings.h"
#include "speech/words.h"
#include "text/unicode.h"

namespace puna::speech {
namespace {

/// Takes words one by one, and starts a line when the last is full.
struct Filling {
  size_t width;
  size_t lines = 0;
  size_t used = 0;  // of the last line

  /// Whether the word starts a line.
  bool add(const std::string& word) {
    used += count_characters(word);
    if (lines > 0 && used <= width) return false;
    used = count_characters(trim(word));
    ++lines;
    return true;
  }
};

std::vector<std::string> fill_lines(std::span<const Word> words, size_t width) {
  std::vector<std::string> lines;
  for (Filling filling{width}; const Word& word : words) {
    const std::string text = word.text();
    filling.add(text) ? lines.emplace_back(trim(text)) : lines.back() += text;
  }
  return lines;
}

/// For ending a cue between two words, against 1 for a cue that is empty.
double cost_of_cut(const Word& before, const Word& after) {
  const std::string text = before.text();
  if (!text.empty() && !is_word_character(last_character(text).code)) return 0;
  return after.time().begin - before.time().end > one_second / 4 ? 0.1 : 0.3;
}

}  // namespace

std::vector<std::string> wrap_lines(std::span<const Word> words, size_t line_characters) {
  std::vector<std::string> lines = fill_lines(words, line_characters);
  for (size_t width = line_characters - 1; width > 0 && lines.size() > 1; --width) {
    std::vector<std::string> narrower = fill_lines(words, width);
    if (narrower.size() > lines.size()) break;
    lines = std::move(narrower);
  }
  return lines;
}

std::vector<Segment> split_into_cues(const Segment& segment, const CueLimits& limits) {
  const std::vector<Word>& words = segment.words;
  constexpr double cost_of_cue = 2;
  // For the words from each index on.
  std::vector<double> costs(words.size() + 1);
  std::vector<size_t> first_ends(words.size());
  for (size_t first = words.size(); first-- > 0;) {
    costs[first] = INFINITY;
    Filling filling{limits.line_characters};
    size_t characters = 0;
    for (size_t end = first + 1; end <= words.size(); ++end) {
      const Word& last = words[end - 1];
      filling.add(last.text());
      characters += count_characters(last.text());
      const bool is_long = last.time().end - words[first].time().begin > to_time(limits.duration);
      if (end > first + 1 && (filling.lines > limits.lines || is_long)) break;
      const double room =
          1 - static_cast<double>(characters) / static_cast<double>(limits.lines * limits.line_characters);
      const double cost =
          cost_of_cue + room * room + costs[end] + (end < words.size() ? cost_of_cut(last, words[end]) : 0);
      if (cost < costs[first]) std::tie(costs[first], first_ends[first]) = std::pair(cost, end);
    }
  }
  std::vector<Segment> cues;
  for (size_t first = 0; first < words.size(); first = first_ends[first]) {
    Segment& cue = cues.emplace_back(segment);
    cue.words.assign(&words[first], words.data() + first_ends[first]);
    cue.time = {cue.words.front().time().begin, cue.words.back().time().end};
    cue.time.end = std::min(cue.time.end, cue.time.begin + to_time(limits.duration));
    cue.ends_turn &= first_ends[first] == words.size();
  }
  return cues;
}

}  // namespace puna::speech
