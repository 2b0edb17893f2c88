#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "options/option.h"
#include "options/values.h"

namespace puna {

/// The options of one verb, which reads its command line and environment through them and gets its help from them.
///
/// An option is declared by a signature (see Option), such as "-c --ctx-size N $LLAMA_ARG_CTX_SIZE". The table
/// keeps views of all the text that it is given.
class OptionTable {
 public:
  /// `command` is "puna run".
  OptionTable(std::string command, std::string_view summary, std::span<const std::string_view> arguments);

  /// Later options are listed under this title.
  void section(std::string_view title) { section_ = title; }

  /// An option that is honoured.
  void add(std::string_view signature, std::string_view help, Setter set);
  /// The same, but also filled by the next argument that is not a flag: "-m --model MODEL", or "OUTPUT" alone.
  /// "MODEL..." takes all the rest. The verb checks that it got what it needs.
  void add_argument(std::string_view signature, std::string_view help, Setter set);
  /// The same, shown in brackets in the usage line.
  void add_optional_argument(std::string_view signature, std::string_view help, Setter set);
  /// Options that cannot change the result here. Those given are named in one notice, with the reason.
  void accept(std::string_view reason, std::initializer_list<std::string_view> signatures);
  /// Options that fail with the reason, which says what to use instead, unless given a neutral value.
  void refuse(std::string_view reason, std::initializer_list<std::string_view> signatures);
  /// At most one of these flags may be given, and it overrides the variables of all of them.
  void one_of(std::initializer_list<std::string_view> flags);

  /// Calls the setters; the command line wins over the environment. Fails with a UsageError. Returns false when it
  /// has printed the help instead, and the verb has nothing more to do.
  [[nodiscard]] bool parse();

  /// Makes `parse` return false at once, so that a verb does no more than declare its options.
  void only_declare() { only_declares_ = true; }
  std::span<const Option> options() const { return options_; }

  /// The flag that a key of a settings file stands for: it is one without its dashes, or a variable. Empty if none.
  std::string_view flag_for_key(std::string_view key) const;
  /// Gives an option a value, as if it came from the command line.
  void set(std::string_view flag, std::string_view value) { apply({index_of(flag), flag, std::string(value)}); }
  /// Whether this option was given, or one that excludes it.
  bool is_settled(std::string_view flag) const;
  /// The notice about options that are ignored, which `parse` gives by itself.
  void report_accepted() const;

  bool knows(std::string_view flag) const;
  /// Whether the command line or the environment gave this option.
  bool given(std::string_view flag) const { return !given_as(flag).empty(); }
  /// The spelling or the variable that gave it last.
  std::string_view given_as(std::string_view flag) const { return options_[index_of(flag)].given_as; }
  /// "run"
  std::string_view verb() const { return std::string_view(command_).substr(command_.rfind(' ') + 1); }
  std::string_view summary() const { return summary_; }
  /// "puna run MODEL [PROMPT] [options]"
  std::string usage() const;
  std::string help(bool with_unused = false) const;

 private:
  struct Use {
    size_t option;
    std::string_view name;  // the flag, variable or argument as the user knows it
    std::string value;
  };

  Option& declare(std::string_view signature, std::string_view help, Option::Treatment treatment);
  size_t index_of(std::string_view flag) const;
  bool is_taken(size_t option, std::span<const Use> uses) const;
  Use read_flag(std::span<const std::string_view>& rest) const;
  void read_free_argument(std::string_view argument, std::vector<Use>& uses) const;
  void read_variable(size_t index);
  void apply(const Use& use);

  std::string command_;
  std::string_view summary_;
  std::span<const std::string_view> arguments_;
  std::string_view section_ = "Options";
  std::vector<Option> options_;
  bool only_declares_ = false;
};

/// "; did you mean X?" for the candidate that a slip of the fingers would explain, or nothing.
std::string suggest(std::string_view word, std::span<const std::string_view> candidates);

}  // namespace puna
