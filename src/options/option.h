#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "options/values.h"

namespace puna {

/// A row of an OptionTable. The words of its signature are:
///
///     -ngl  --gpu-layers   spellings
///     !--no-mmap           a spelling that turns a switch off
///     N                    the value's name; a switch has none
///     [on|off|auto]        a value that may be left out, and is then "true"
///     $LLAMA_ARG_MMAP      the environment variable
///     =f16                 a neutral value, at which a refused option is accepted
struct Option {
  enum class Treatment : uint8_t { honoured, accepted, refused };

  explicit Option(std::string_view signature);

  bool is_switch() const { return value_name.empty(); }
  /// The flags, then the negations.
  std::vector<std::string_view> spellings() const;
  bool is_negation(std::string_view flag) const;
  bool has_flag(std::string_view flag) const;
  /// Numbers and booleans are compared by value: 1.00 is 1, and off is false.
  bool is_neutral(std::string_view value) const;
  /// What the help lists it under, and what it says beside it.
  std::string title() const;
  std::string notes() const;

  std::vector<std::string_view> flags;
  std::vector<std::string_view> negations;
  std::vector<std::string_view> neutral_values;
  std::string_view value_name;
  std::string_view variable;

  std::string_view section;
  std::string_view help;  // or the reason why it is not honoured
  Treatment treatment = Treatment::honoured;
  Setter set;
  bool is_argument = false;
  bool is_optional_argument = false;
  size_t choice = 0;          // options that exclude each other have the same number
  std::string_view given_as;  // empty until it is given
};

/// The honoured options by section, and if asked the others by reason.
std::string describe_options(std::span<const Option> options, bool with_unused);

}  // namespace puna
