#pragma once

#include <string_view>

#include "grammar/automaton.h"

namespace puna::grammar {

/// Sets of numbers, as the texts of `decimals` that spell them. Of other texts they may hold any.
class Numbers {
 public:
  explicit Numbers(Automaton& automaton);

  // Each takes a decimal with no zero at the end of its fraction.
  Language above(std::string_view bound, bool or_equal) { return beyond(bound, true, or_equal); }
  Language below(std::string_view bound, bool or_equal) { return beyond(bound, false, or_equal); }
  Language equal(std::string_view number);
  Language multiples(uint32_t divisor);

  /// JSON's numbers with no exponent, apart from negative zero.
  Language decimals();
  // What a model may write. The lengths are bounded, so that a number ends and means to every reader what it says.
  Language short_integers();
  Language short_decimals();
  Language short_numbers();

 private:
  Language digits(uint32_t least, uint32_t most = unbounded) { return automaton_.repeat(digit_, least, most); }
  Language digit_range(int first, int last);
  Language whole(uint32_t least_digits, uint32_t most_digits);
  Language fraction(Language places) { return automaton_.sequence(automaton_.literal("."), places); }
  Language with_sign(Language magnitudes);
  Language magnitudes_beyond(std::string_view bound, bool is_above);
  Language beyond(std::string_view bound, bool is_above, bool or_equal);

  Automaton& automaton_;
  Language digit_;
  Language any_fraction_;
  Language zeros_;  // no fraction, or one of zeros
};

}  // namespace puna::grammar
