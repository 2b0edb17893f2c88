#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/character_map.h"
#include "text/marked_text.h"
#include "text/pattern.h"

namespace puna {

/// One thing that is done to text before words are looked up. Every normalizer and pre-tokenizer is a list of these.
struct Step {
  enum class Kind : uint8_t {
    // These rewrite each piece.
    nfc,
    nfd,
    nfkc,
    nfkd,
    lower_case,
    map_characters,
    spell_bytes,
    prepend,       // puts `text` before the piece
    prefix,        // the same, unless the piece starts with it
    prefix_first,  // the same, but only at the start of the whole text
    replace,       // each match of `pattern` becomes `text`
    // These cut each piece where `pattern` matches.
    isolate,  // matches and what lies between them are both pieces
    remove,   // only what lies between
    keep,     // only the matches
    cut_before,
    cut_after,
  };

  Kind kind;
  std::string pattern;
  std::string text;

  bool operator==(const Step&) const = default;
};

/// Steps as a setting: three strings for each.
std::vector<std::string> write_steps(std::span<const Step> steps);
std::vector<Step> read_steps(std::span<const std::string> strings);

/// What comes before a piece, which decides whether it gets a prefix.
enum class Start : uint8_t { of_text, after_break, inside_word };

/// Text of valid UTF-8 on its way to being words.
struct Pieces {
  Pieces(std::string_view whole, Start start);

  std::string_view operator[](const ByteRange& range) const {
    return std::string_view(text).substr(range.begin, range.end - range.begin);
  }

  std::string text;
  std::vector<ByteRange> ranges;  // none is empty
  Start start;                    // of the first piece
};

/// Steps made ready to run.
class Steps {
 public:
  Steps(std::span<const Step> steps, std::string_view character_map);

  Pieces apply(std::string_view text, Start start) const;

 private:
  struct Compiled {
    Step step;
    std::optional<Pattern> pattern;
  };

  void append_rewritten(const Compiled& compiled, std::string_view piece, Start start, std::string& to) const;
  void rewrite(const Compiled& compiled, Pieces& pieces) const;

  std::vector<Compiled> steps_;
  CharacterMap character_map_;
};

}  // namespace puna
