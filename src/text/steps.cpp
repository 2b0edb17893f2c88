#include "text/steps.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "text/unicode.h"

namespace puna {
namespace {

using Kind = Step::Kind;

constexpr size_t most_steps = 64;
constexpr size_t most_growth = 16384;

constexpr std::array<std::string_view, 16> kind_names = {
    "nfc",    "nfd",          "nfkc",    "nfkd",    "lower_case", "map_characters", "spell_bytes", "prepend",
    "prefix", "prefix_first", "replace", "isolate", "remove",     "keep",           "cut_before",  "cut_after"};
static_assert(kind_names.size() == static_cast<size_t>(Kind::cut_after) + 1);

/// The most that a step can multiply a text's size by, if it is repeated.
size_t growth(const Step& step) {
  if (step.kind == Kind::map_characters) return CharacterMap::longest_replacement;
  return step.kind == Kind::spell_bytes ? 2 : step.text.size() + 1;
}

void append_replaced(const Pattern& pattern, std::string_view with, std::string_view piece, std::string& to) {
  std::vector<ByteRange> matches;
  pattern.find_all(piece, matches);
  size_t done = 0;
  for (const ByteRange& match : matches) {
    to.append(piece, done, match.begin - done).append(with);
    done = match.end;
  }
  to.append(piece, done);
}

void cut(Kind kind, const Pattern& pattern, Pieces& pieces) {
  std::vector<ByteRange> parts;
  std::vector<ByteRange> matches;
  for (const ByteRange& range : pieces.ranges) {
    size_t done = range.begin;
    const auto advance = [&](size_t end, bool wanted) {
      if (wanted && end > done) parts.push_back({.begin = done, .end = end});
      done = end;
    };
    pattern.find_all(pieces[range], matches);
    for (const ByteRange& match : matches) {
      if (kind != Kind::cut_after) advance(range.begin + match.begin, kind != Kind::keep);
      if (kind != Kind::cut_before) advance(range.begin + match.end, kind != Kind::remove);
    }
    advance(range.end, kind != Kind::keep);
  }
  if (!parts.empty() && parts[0].begin != pieces.ranges[0].begin) pieces.start = Start::after_break;
  pieces.ranges = std::move(parts);
}

bool wants_prefix(const Step& step, std::string_view piece, Start start) {
  if (start == Start::inside_word || (step.kind == Kind::prefix_first && start != Start::of_text)) return false;
  return step.kind == Kind::prepend || !piece.starts_with(step.text);
}

}  // namespace

std::vector<std::string> write_steps(std::span<const Step> steps) {
  std::vector<std::string> strings;
  for (const Step& step : steps) {
    strings.insert(strings.end(),
                   {std::string(kind_names.at(static_cast<size_t>(step.kind))), step.pattern, step.text});
  }
  return strings;
}

std::vector<Step> read_steps(std::span<const std::string> strings) {
  if (strings.size() % 3 != 0) fail("the tokenizer's steps should be threes of strings, but are {}", strings.size());
  std::vector<Step> steps;
  for (; !strings.empty(); strings = strings.subspan(3)) {
    const auto* name = std::ranges::find(kind_names, strings[0]);
    if (name == kind_names.end()) fail("the tokenizer has the unknown step {}", quote(strings[0]));
    steps.push_back({.kind = static_cast<Kind>(name - kind_names.begin()), .pattern = strings[1], .text = strings[2]});
  }
  return steps;
}

Pieces::Pieces(std::string_view whole, Start start) : text(whole), start(start) {
  if (!whole.empty()) ranges.push_back({.begin = 0, .end = whole.size()});
}

Steps::Steps(std::span<const Step> steps, std::string_view character_map) : character_map_(character_map) {
  if (steps.size() > most_steps) fail("the tokenizer has {} steps; the limit is {}", steps.size(), most_steps);
  size_t total_growth = 1;
  for (const Step& step : steps) {
    if (!is_valid_utf8(step.text)) fail("the tokenizer inserts {}, which is not UTF-8", quote(step.text));
    total_growth *= growth(step);
    if (total_growth > most_growth) fail("the tokenizer's steps could make a text over {} times as long", most_growth);
    steps_.push_back({.step = step});
    if (step.kind >= Kind::replace) steps_.back().pattern.emplace(step.pattern);
  }
}

void Steps::append_rewritten(const Compiled& compiled, std::string_view piece, Start start, std::string& to) const {
  const Step& step = compiled.step;
  if (compiled.pattern) {
    append_replaced(*compiled.pattern, step.text, piece, to);
  } else if (step.kind <= Kind::nfkd) {
    const bool composed = step.kind == Kind::nfc || step.kind == Kind::nfkc;
    append_normalized(piece, {.composed = composed, .compatible = step.kind >= Kind::nfkc}, to);
  } else if (step.kind == Kind::lower_case) {
    append_lower_case(piece, to);
  } else if (step.kind == Kind::map_characters) {
    character_map_.append_mapped(piece, to);
  } else if (step.kind == Kind::spell_bytes) {
    append_byte_spelling(piece, to);
  } else {
    if (wants_prefix(step, piece, start)) to += step.text;
    to += piece;
  }
}

void Steps::rewrite(const Compiled& compiled, Pieces& pieces) const {
  std::string text;
  text.reserve(pieces.text.size());
  Start start = pieces.start;
  for (ByteRange& range : pieces.ranges) {
    const size_t begin = text.size();
    append_rewritten(compiled, pieces[range], start, text);
    range = {.begin = begin, .end = text.size()};
    start = Start::after_break;
  }
  std::erase_if(pieces.ranges, [](const ByteRange& range) { return range.begin == range.end; });
  pieces.text = std::move(text);
}

Pieces Steps::apply(std::string_view text, Start start) const {
  Pieces pieces(text, start);
  for (const Compiled& compiled : steps_) {
    if (compiled.pattern && compiled.step.kind != Kind::replace) {
      cut(compiled.step.kind, *compiled.pattern, pieces);
    } else {
      rewrite(compiled, pieces);
    }
  }
  return pieces;
}

}  // namespace puna
