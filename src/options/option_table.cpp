#include "options/option_table.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/terminal.h"

namespace puna {
namespace {

using Treatment = Option::Treatment;

/// Insertions, deletions, changes and swaps of neighbours that turn one word into the other.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<size_t>> cost(from.size() + 1, std::vector<size_t>(to.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t row = 1; row <= from.size(); ++row) {
    cost[row][0] = row;
    for (size_t column = 1; column <= to.size(); ++column) {
      const size_t change = cost[row - 1][column - 1] + (from[row - 1] == to[column - 1] ? 0 : 1);
      cost[row][column] = std::min({change, cost[row - 1][column] + 1, cost[row][column - 1] + 1});
      if (row > 1 && column > 1 && from[row - 1] == to[column - 2] && from[row - 2] == to[column - 1]) {
        cost[row][column] = std::min(cost[row][column], cost[row - 2][column - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

bool looks_like_flag(std::string_view argument) {
  // A sentence or a negative number that starts with a dash is a value.
  const std::string_view name = argument.substr(0, argument.find('='));
  return name.size() > 1 && name[0] == '-' && (name[1] < '0' || name[1] > '9') &&
         name.find_first_of(" \n") == std::string_view::npos;
}

}  // namespace

std::string suggest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr size_t longest_name = 64;
  if (word.size() > longest_name) return "";
  const auto letters = [](std::string_view name) {
    return lower_case(name.substr(std::min(name.find_first_not_of('-'), name.size())));
  };
  const std::string typed = letters(word);
  std::string_view best;
  size_t least = std::min<size_t>(typed.size() / 3, 2) + 1;
  for (const std::string_view candidate : candidates) {
    size_t distance = edit_distance(typed, letters(candidate));
    if (typed.size() >= 3 && letters(candidate).starts_with(typed)) distance = std::min<size_t>(distance, 1);
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best.empty() ? "" : fmt::format("; did you mean {}?", best);
}

OptionTable::OptionTable(std::string command, std::string_view summary, std::span<const std::string_view> arguments)
    : command_(std::move(command)), summary_(summary), arguments_(arguments) {}

bool OptionTable::knows(std::string_view flag) const {
  return std::ranges::any_of(options_, [&](const Option& option) { return option.has_flag(flag); });
}

Option& OptionTable::declare(std::string_view signature, std::string_view help, Treatment treatment) {
  Option option(signature);
  for (const std::string_view flag : option.spellings()) {
    if (knows(flag)) fail("{} declares {} twice", command_, flag);
  }
  option.section = section_;
  option.help = help;
  option.treatment = treatment;
  option.choice = options_.size();
  return options_.emplace_back(std::move(option));
}

void OptionTable::add(std::string_view signature, std::string_view help, Setter set) {
  declare(signature, help, Treatment::honoured).set = std::move(set);
}

void OptionTable::add_argument(std::string_view signature, std::string_view help, Setter set) {
  add(signature, help, std::move(set));
  options_.back().is_argument = true;
}

void OptionTable::add_optional_argument(std::string_view signature, std::string_view help, Setter set) {
  add_argument(signature, help, std::move(set));
  options_.back().is_optional_argument = true;
}

void OptionTable::accept(std::string_view reason, std::initializer_list<std::string_view> signatures) {
  for (const std::string_view signature : signatures) declare(signature, reason, Treatment::accepted);
}

void OptionTable::refuse(std::string_view reason, std::initializer_list<std::string_view> signatures) {
  for (const std::string_view signature : signatures) declare(signature, reason, Treatment::refused);
}

void OptionTable::one_of(std::initializer_list<std::string_view> flags) {
  for (const std::string_view flag : flags) options_[index_of(flag)].choice = index_of(*flags.begin());
}

size_t OptionTable::index_of(std::string_view flag) const {
  std::string name(flag);
  if (name.starts_with("--")) std::ranges::replace(name, '_', '-');  // llama.cpp takes --top_k too
  for (size_t index = 0; index < options_.size(); ++index) {
    if (options_[index].has_flag(name)) return index;
  }
  std::vector<std::string_view> known = {"--help"};
  for (const Option& option : options_) std::ranges::copy(option.spellings(), std::back_inserter(known));
  const std::string suggestion = suggest(name, known);
  fail_usage("unknown option {}{}", quote(flag),
             suggestion.empty() ? fmt::format("; see `{} --help`", command_) : suggestion);
}

std::string_view OptionTable::flag_for_key(std::string_view key) const {
  std::string name = lower_case(key.substr(std::min(key.find_first_not_of('-'), key.size())));
  std::ranges::replace(name, '_', '-');
  for (const Option& option : options_) {
    if (!option.flags.empty() && !key.empty() && lower_case(option.variable) == lower_case(key))
      return option.flags.front();
    for (const std::string_view flag : option.spellings()) {
      // -c and -C are different options.
      if (flag.starts_with("--") ? flag.substr(2) == name : flag.substr(1) == key || flag == key) return flag;
    }
  }
  return {};
}

bool OptionTable::is_settled(std::string_view flag) const {
  const size_t choice = options_[index_of(flag)].choice;
  return std::ranges::any_of(options_,
                             [&](const Option& option) { return option.choice == choice && !option.given_as.empty(); });
}

bool OptionTable::is_taken(size_t option, std::span<const Use> uses) const {
  return std::ranges::any_of(uses,
                             [&](const Use& use) { return options_[use.option].choice == options_[option].choice; });
}

OptionTable::Use OptionTable::read_flag(std::span<const std::string_view>& rest) const {
  const auto take = [&rest] { return std::exchange(rest, rest.subspan(1)).front(); };
  const std::string_view argument = take();
  const size_t equals = argument.find('=');
  Use use{.name = argument.substr(0, equals), .value = "true"};
  use.option = index_of(use.name);
  const Option& option = options_[use.option];
  if (equals != std::string_view::npos) {
    use.value = argument.substr(equals + 1);
  } else if (option.value_name.starts_with('[')) {
    if (!rest.empty() && (find_boolean(rest[0]) || rest[0] == "auto")) use.value = take();
  } else if (!option.is_switch()) {
    if (rest.empty()) fail_usage("{} needs a value ({})", use.name, option.value_name);
    use.value = take();
  }
  return use;
}

void OptionTable::read_free_argument(std::string_view argument, std::vector<Use>& uses) const {
  for (size_t index = 0; index < options_.size(); ++index) {
    const Option& option = options_[index];
    if (option.is_argument && (option.value_name.ends_with("...") || !is_taken(index, uses))) {
      uses.push_back({index, option.value_name, std::string(argument)});
      return;
    }
  }
  fail_usage("unexpected argument {}; see `{} --help`", quote(argument), command_);
}

void OptionTable::read_variable(size_t index) {
  constexpr std::string_view prefix = "LLAMA_ARG_";
  const Option& option = options_[index];
  if (option.variable.empty()) return;
  // llama.cpp turns a switch off when LLAMA_ARG_NO_NAME is set at all.
  if (!option.negations.empty() && option.variable.starts_with(prefix) &&
      environment_variable(fmt::format("{}NO_{}", prefix, option.variable.substr(prefix.size())))) {
    apply({index, option.variable, "false"});
  } else if (const auto value = environment_variable(std::string(option.variable))) {
    apply({index, option.variable, *value});
  }
}

void OptionTable::apply(const Use& use) {
  Option& option = options_[use.option];
  for (const Option& other : options_) {
    if (&other != &option && other.choice == option.choice && !other.given_as.empty()) {
      fail_usage("{} and {} cannot be used together", other.given_as, use.name);
    }
  }
  option.given_as = use.name;
  try {
    std::string value = use.value;
    if (option.is_switch()) {
      std::string flag(use.name);
      std::ranges::replace(flag, '_', '-');
      value = parse_boolean(value) != option.is_negation(flag) ? "true" : "false";
    }
    if (option.treatment == Treatment::honoured) option.set(value);
    if (option.treatment == Treatment::refused && !option.is_neutral(value) &&
        !(option.is_switch() && value == "false")) {
      fail_usage("{}", option.help);
    }
  } catch (const UsageError& error) {
    fail_usage("{}: {}", use.name, error.what());
  }
}

void OptionTable::report_accepted() const {
  std::map<std::string_view, std::vector<std::string_view>> names_by_reason;
  for (const Option& option : options_) {
    if (option.treatment == Treatment::accepted && !option.given_as.empty()) {
      names_by_reason[option.help].push_back(option.given_as);
    }
  }
  for (const auto& [reason, names] : names_by_reason) log::info("ignoring {}: {}", fmt::join(names, ", "), reason);
}

bool OptionTable::parse() {
  if (only_declares_) return false;
  std::vector<Use> uses;
  std::vector<std::string_view> free_arguments;
  for (std::span<const std::string_view> rest = arguments_; !rest.empty();) {
    if (rest[0] == "-h" || rest[0] == "--help" || rest[0] == "--usage" || rest[0] == "--help-all") {
      write_output(help(rest[0] == "--help-all"));
      return false;
    }
    if (rest[0] == "--") {
      free_arguments.insert(free_arguments.end(), rest.begin() + 1, rest.end());
      break;
    }
    if (looks_like_flag(rest[0])) {
      uses.push_back(read_flag(rest));
    } else {
      free_arguments.push_back(rest[0]);
      rest = rest.subspan(1);
    }
  }
  for (const std::string_view argument : free_arguments) read_free_argument(argument, uses);

  for (size_t index = 0; index < options_.size(); ++index) {
    if (!is_taken(index, uses)) read_variable(index);
  }
  for (const Use& use : uses) apply(use);
  report_accepted();
  return true;
}

std::string OptionTable::usage() const {
  std::string text = command_;
  for (const Option& option : options_) {
    if (!option.is_argument) continue;
    text +=
        option.is_optional_argument ? fmt::format(" [{}]", option.value_name) : fmt::format(" {}", option.value_name);
  }
  return text + " [options]";
}

std::string OptionTable::help(bool with_unused) const {
  std::string text = fmt::format("Usage: {}\n\n{}\n{}", usage(), summary_, describe_options(options_, with_unused));
  if (!with_unused &&
      std::ranges::any_of(options_, [](const Option& option) { return option.treatment != Treatment::honoured; })) {
    text += "\n--help-all also lists the options of llama.cpp that are ignored or refused.\n";
  }
  return text;
}

}  // namespace puna
