#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace puna {

inline constexpr std::string_view reasoning_opening = "<think>";
inline constexpr std::string_view reasoning_closing = "</think>";

/// Parts a streamed reply into the reasoning that it may open with and the answer. It holds back only what may still
/// be a tag or the space around one, so the parts are the same however the text is cut.
class ReasoningSplitter {
 public:
  struct Parts {
    std::string reasoning;
    std::string preamble;  // all that comes before the answer, with its tags
    std::string answer;
  };

  /// `is_open` says that the prompt ends with the opening tag.
  explicit ReasoningSplitter(bool is_open) : place_(is_open ? Place::opened : Place::start) {}

  /// With `is_last`, nothing is held back.
  Parts push(std::string_view text, bool is_last);

 private:
  enum class Place : uint8_t { start, opened, reasoning, closed, answer };

  bool advance(Parts& parts, bool is_last);
  void pass(size_t size, Parts& parts);

  Place place_;
  std::string held_;
};

}  // namespace puna
