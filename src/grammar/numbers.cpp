#include "grammar/numbers.h"

namespace puna::grammar {
namespace {

/// What 64-bit integers and floats always hold.
constexpr uint32_t integer_digits = 18;
constexpr uint32_t float_digits = 15;

}  // namespace

Numbers::Numbers(Automaton& automaton)
    : automaton_(automaton),
      digit_(digit_range(0, 9)),
      any_fraction_(automaton.optional(fraction(digits(1)))),
      zeros_(automaton.optional(fraction(automaton.repeat(digit_range(0, 0), 1)))) {}

Language Numbers::digit_range(int first, int last) {
  return automaton_.byte_range(static_cast<uint8_t>('0' + first), static_cast<uint8_t>('0' + last));
}

Language Numbers::whole(uint32_t least_digits, uint32_t most_digits) {
  if (most_digits < least_digits) return nothing;
  const Language rest = digits(least_digits - 1, most_digits == unbounded ? unbounded : most_digits - 1);
  return automaton_.either(automaton_.sequence(digit_range(1, 9), rest),
                           least_digits == 1 ? digit_range(0, 0) : nothing);
}

Language Numbers::with_sign(Language magnitudes) {
  const Language positive = automaton_.except(magnitudes, equal("0"));
  return automaton_.either(magnitudes, automaton_.sequence(automaton_.literal("-"), positive));
}

Language Numbers::equal(std::string_view number) {
  const bool has_fraction = number.find('.') != std::string_view::npos;
  return automaton_.sequence(automaton_.literal(number), has_fraction ? automaton_.repeat(digit_range(0, 0)) : zeros_);
}

Language Numbers::multiples(uint32_t divisor) {
  return automaton_.sequence({automaton_.optional(automaton_.literal("-")), automaton_.multiples(divisor), zeros_});
}

/// Built from the last digit to the first: a number is beyond the bound at this digit, or equal here and beyond later.
Language Numbers::magnitudes_beyond(std::string_view bound, bool is_above) {
  const auto size = static_cast<uint32_t>(std::min(bound.find('.'), bound.size()));
  const auto differing = [&](char digit, int lowest) {
    return is_above ? digit_range(digit - '0' + 1, 9) : digit_range(lowest, digit - '0' - 1);
  };
  Language later =
      is_above ? automaton_.sequence({automaton_.repeat(digit_range(0, 0)), digit_range(1, 9), digits(0)}) : nothing;
  for (size_t index = bound.size(); index-- > size + 1;) {
    later = automaton_.either(automaton_.sequence(automaton_.literal(bound.substr(index, 1)), later),
                              automaton_.sequence(differing(bound[index], 0), digits(0)));
    // To end before the bound does is to be below it.
    if (!is_above && index > size + 1) later = automaton_.optional(later);
  }
  later = automaton_.either(fraction(later), !is_above && size < bound.size() ? empty : nothing);
  for (uint32_t index = size; index-- > 0;) {
    const uint32_t left = size - index - 1;
    const Language here = differing(bound[index], index == 0 && size > 1 ? 1 : 0);
    later = automaton_.either(automaton_.sequence(automaton_.literal(bound.substr(index, 1)), later),
                              automaton_.sequence({here, digits(left, left), any_fraction_}));
  }
  const Language other_sizes = is_above ? whole(size + 1, unbounded) : whole(1, size - 1);
  return automaton_.either(later, automaton_.sequence(other_sizes, any_fraction_));
}

Language Numbers::beyond(std::string_view bound, bool is_above, bool or_equal) {
  const Language minus = automaton_.literal("-");
  const bool is_negative = bound.starts_with('-');
  const bool is_outward = is_above != is_negative;
  const Language own_side = automaton_.sequence(is_negative ? minus : empty,
                                                magnitudes_beyond(bound.substr(is_negative ? 1 : 0), is_outward));
  const Language other_side = is_outward ? nothing : automaton_.sequence(is_negative ? digit_ : minus, anything);
  return automaton_.either(automaton_.either(own_side, other_side), or_equal ? equal(bound) : nothing);
}

Language Numbers::decimals() { return with_sign(automaton_.sequence(whole(1, unbounded), any_fraction_)); }
Language Numbers::short_integers() { return with_sign(whole(1, integer_digits)); }

Language Numbers::short_decimals() {
  Language all = whole(1, integer_digits);
  for (uint32_t size = 1; size < float_digits; ++size)
    all = automaton_.either(all, automaton_.sequence(whole(size, size), fraction(digits(1, float_digits - size))));
  return with_sign(all);
}

Language Numbers::short_numbers() {
  const auto one_of = [&](std::string_view two) {
    return automaton_.either(automaton_.literal(two.substr(0, 1)), automaton_.literal(two.substr(1)));
  };
  const Language exponent = automaton_.sequence({one_of("eE"), automaton_.optional(one_of("+-")), digits(1, 2)});
  return automaton_.sequence({automaton_.optional(automaton_.literal("-")), whole(1, integer_digits),
                              automaton_.optional(fraction(digits(1, 20))), automaton_.optional(exponent)});
}

}  // namespace puna::grammar
