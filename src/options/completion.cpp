#include "options/completion.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/strings.h"

namespace puna {
namespace {

/// What may stand for a value.
struct Offer {
  std::string words;
  bool files = false;
  bool folders = false;
  bool models = false;
};

Offer offer_for(std::string_view value_name) {
  if (value_name.find('|') != std::string_view::npos) {
    if (value_name.starts_with('[')) value_name = value_name.substr(1, value_name.size() - 2);
    return {.words = fmt::format("{}", fmt::join(split(value_name, '|'), " "))};
  }
  const auto has = [&](std::string_view word) { return value_name.find(word) != std::string_view::npos; };
  return {.files = has("FILE") || value_name == "MODEL" || has("STEM"),
          .folders = has("FOLDER"),
          .models = has("MODEL") || has("REPO")};
}

Offer offer_for_arguments(const OptionTable& verb) {
  const auto options = verb.options();
  const auto first = std::ranges::find_if(options, &Option::is_argument);
  return first == options.end() ? Offer() : offer_for(first->value_name);
}

std::vector<Option> offered_options(const OptionTable& verb) {
  std::vector<Option> options = {Option("-h --help")};
  options[0].help = "list the options";
  for (const Option& option : verb.options()) {
    if (option.treatment == Option::Treatment::honoured && !option.flags.empty()) options.push_back(option);
  }
  return options;
}

std::string escape(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string bash_settings(const Offer& offer) {
  return fmt::format("words='{}' paths='{}' models='{}'", offer.words,
                     offer.files     ? "-f"
                     : offer.folders ? "-d"
                                     : "",
                     offer.models ? "yes" : "");
}

std::string zsh_quote(std::string_view text) { return fmt::format("'{}'", fmt::join(split(text, '\''), R"('\'')")); }

std::string zsh_action(const Offer& offer) {
  if (offer.models) return offer.files ? "_puna_models_and_files" : "_puna_models";
  if (offer.files || offer.folders) return offer.files ? "_files" : "_files -/";
  return offer.words.empty() ? " " : fmt::format("({})", offer.words);
}

std::string fish_quote(std::string_view text) { return fmt::format("'{}'", escape(text, R"(\')")); }

std::string fish_arguments(const Offer& offer) {
  const std::string_view command = offer.models    ? "(__puna_models)"
                                   : offer.folders ? "(__fish_complete_directories)"
                                                   : "";
  return fmt::format("{} -a '{}{}'", offer.files ? "-F" : "-f", offer.words, command);
}

constexpr std::string_view bash_frame = R"script(_puna() {{
  local program=$1 verb=${{COMP_WORDS[1]}} flags='' words='' paths='' models='' name
  # Bash parts words at : and =, but org/repo:TYPE is one word here.
  local line=${{COMP_LINE:0:COMP_POINT}} word=$2 kept='' previous=$3
  if [[ ${{line%"$2"}} =~ ([^[:space:]]+)[[:space:]]+([^[:space:]]*:)$ ]]; then
    previous=${{BASH_REMATCH[1]}} kept=${{BASH_REMATCH[2]}}
  elif [[ ${{line%"$2"}} =~ [[:space:]](-[^[:space:]=]+)=([^[:space:]]*:)?$ ]]; then
    previous=${{BASH_REMATCH[1]}} kept=${{BASH_REMATCH[2]}}
  fi
  case ${{program##*/}} in
{links}    *) if ((COMP_CWORD == 1)); then verb=help; fi ;;
  esac
  case $verb in
    help) words='{names}' flags='--help --version' ;;
{verbs}  esac
  if [[ -z $kept && $word == -* ]]; then words=$flags paths='' models=''; fi
  mapfile -t COMPREPLY < <(
    compgen -W "$words" -- "$word"
    if [[ $paths && -z $kept ]]; then compgen "$paths" -- "$word"; fi
    if [[ $models ]]; then
      "${{program/#\~/$HOME}}" list 2>/dev/null | while IFS= read -r name; do
        name=${{name%%  *}}
        if [[ $name == "$kept$word"* ]]; then printf '%s\n' "${{name#"$kept"}}"; fi
      done
    fi
  )
  if [[ $paths ]]; then compopt -o filenames; fi
}}
complete -F _puna puna{link_names}
)script";

constexpr std::string_view zsh_frame = R"script(#compdef puna

_puna_models() {{
  local -a names=(${{${{(f)"$(${{~program}} list 2>/dev/null)"}}%%  *}}) expl
  _wanted models expl model compadd -a names
}}

_puna_models_and_files() {{ _alternative 'models:model:_puna_models' 'files:file:_files' }}

_puna() {{
  local program=${{(Q)words[1]}}
  local -a verbs=(
{names}  )
  if ((CURRENT == 2)) || [[ $words[2] == help ]]; then
    _describe verb verbs
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{verbs}  esac
}}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _puna "$@"; else compdef _puna puna; fi
)script";

constexpr std::string_view fish_start = R"script(function __puna_models
    set -l words (commandline -opc)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    $program list 2>/dev/null | string replace -r '  .*' ''
end

function __puna_verb
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end

complete -c puna -f
)script";

}  // namespace

std::string bash_completion(std::span<const OptionTable> verbs, std::span<const VerbLink> links) {
  std::string link_cases;
  std::string link_names;
  for (const VerbLink& link : links) {
    link_cases += fmt::format("    {}) program=puna verb={} ;;\n", link.name, link.verb);
    link_names += fmt::format(" {}", link.name);
  }
  std::vector<std::string_view> names;
  std::string cases;
  for (const OptionTable& verb : verbs) {
    names.push_back(verb.verb());
    std::vector<std::string_view> flags;
    std::string values;
    for (const Option& option : offered_options(verb)) {
      std::ranges::copy(option.spellings(), std::back_inserter(flags));
      if (option.is_switch()) continue;
      values += fmt::format("        {}) {} ;;\n", fmt::join(option.spellings(), " | "),
                            bash_settings(offer_for(option.value_name)));
    }
    cases +=
        fmt::format("    {})\n      flags='{}'\n      case $previous in\n{}        *) {} ;;\n      esac\n      ;;\n",
                    verb.verb(), fmt::join(flags, " "), values, bash_settings(offer_for_arguments(verb)));
  }
  return fmt::format(bash_frame, fmt::arg("links", link_cases), fmt::arg("link_names", link_names),
                     fmt::arg("names", fmt::to_string(fmt::join(names, " "))), fmt::arg("verbs", cases));
}

std::string zsh_completion(std::span<const OptionTable> verbs) {
  std::string names;
  std::string cases;
  for (const OptionTable& verb : verbs) {
    names += fmt::format("    {}\n", zsh_quote(fmt::format("{}:{}", verb.verb(), verb.summary())));
    cases += fmt::format("    {})\n      _arguments \\\n", verb.verb());
    for (const Option& option : offered_options(verb)) {
      const std::string value =
          option.is_switch() ? ""
                             : fmt::format("{}{}:{}", option.value_name.starts_with('[') ? "::" : ":",
                                           escape(option.value_name, ":"), zsh_action(offer_for(option.value_name)));
      for (const std::string_view flag : option.spellings()) {
        cases += fmt::format("        {} \\\n",
                             zsh_quote(fmt::format("*{}[{}]{}", flag, escape(option.help, R"(\[]:)"), value)));
      }
    }
    cases += fmt::format("        '*:argument:{}'\n      ;;\n", zsh_action(offer_for_arguments(verb)));
  }
  return fmt::format(zsh_frame, fmt::arg("names", names), fmt::arg("verbs", cases));
}

std::string fish_completion(std::span<const OptionTable> verbs) {
  std::string text(fish_start);
  for (const OptionTable& verb : verbs) {
    text += fmt::format("\ncomplete -c puna -n '__puna_verb \"\"; or __puna_verb help' -a {} -d {}\n", verb.verb(),
                        fish_quote(verb.summary()));
    const std::string start = fmt::format("complete -c puna -n '__puna_verb {}'", verb.verb());
    text += fmt::format("{} {}\n", start, fish_arguments(offer_for_arguments(verb)));
    for (const Option& option : offered_options(verb)) {
      text += start;
      // -o is for flags that are never run together, whatever their length.
      for (const std::string_view flag : option.spellings())
        text += flag.starts_with("--") ? fmt::format(" -l {}", flag.substr(2)) : fmt::format(" -o {}", flag.substr(1));
      if (!option.is_switch()) text += " -r " + fish_arguments(offer_for(option.value_name));
      text += fmt::format(" -d {}\n", fish_quote(option.help));
    }
  }
  return text;
}

}  // namespace puna
